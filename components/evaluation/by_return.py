"""Assess candidates by their reward per session."""

from collections.abc import Iterator

import numpy as np

from slatewise.components.evaluation import valuation
from slatewise.components.evaluation.driver import Bundles
from slatewise.components.evaluation.fidelity import (
    check_fidelity,
    real_sessions,
    simulated_sessions,
)
from slatewise.components.evaluation.guardrails import check_latency, check_sessions
from slatewise.components.evaluation.observed import observed_returns
from slatewise.components.evaluation.panel import Panel
from slatewise.components.evaluation.replayed import Replayed, one_step
from slatewise.components.evaluation.valuation import Valuation
from slatewise.components.evaluation.verdict import decide, winner
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.results import (
    Assessment,
    GateReport,
    OffPolicy,
    Progress,
    SessionProfile,
)

MIN_EFFECTIVE_ROWS = 30
MIN_SERVED_SESSIONS = 100
REMEDY = "Logging traffic with some slots filled at random, or from this policy, would settle it."


def _reenact(panel: Panel, champion: Bundle | None, logging: Valuation) -> tuple[Valuation, SessionProfile]:
    """Simulated and real sessions of one policy that wrote the log.

    A champion with traffic plays itself, exploring as it did: an imitation of it would be poor.
    """
    data = panel.log.data
    versions = np.array(data.spec.policy_versions)
    served = (versions == (champion.manifest.version if champion else None))[data.page_policy]
    if np.count_nonzero(served & data.page_starts_session) < MIN_SERVED_SESSIONS:
        return logging, panel.real
    explored = data.row_propensity[np.repeat(served, np.diff(data.page_offsets))] < 0.5
    return panel.value(champion, float(explored.mean())), real_sessions(panel.log, served)


def _doubts(
    panel: Panel, policy: Valuation, incumbent: Valuation, replayed: Replayed, check: OffPolicy
) -> Iterator[str]:
    """Why the log may not bear out the simulator on this policy."""
    if policy.unsupported > panel.settings.max_unsupported and not policy.beats_where_covered(incumbent):
        yield f"The log hardly covers {policy.unsupported:.0%} of its choices."
    if policy.effective_rows < MIN_EFFECTIVE_ROWS:
        yield f"Only about {policy.effective_rows:.0f} held-out rows resemble its choices."
    predicted = float(replayed.predicted_target.mean())
    if (
        check.effective_samples >= MIN_EFFECTIVE_ROWS
        and check.doubly_robust.high < predicted - abs(predicted) / 4
    ):
        yield (
            f"Held-out logs put its reward per slot at {check.doubly_robust.value:.3g}, where the "
            f"simulator says {predicted:.3g}."
        )


def by_return(panel: Panel, bundles: Bundles, champion: Bundle | None, progress: Progress) -> GateReport:
    baselines = {"logging": panel.value(None)} | ({"champion": panel.value(champion)} if champion else {})
    logging, incumbent = baselines["logging"], baselines.get("champion", baselines["logging"])
    reenacted, real = _reenact(panel, champion, logging)
    fidelity = check_fidelity(panel.judges, reenacted, real)
    policies: dict[str, Valuation] = {}
    for name in bundles:
        progress(len(policies) + 1, len(bundles) + 1)
        policies[name] = panel.value(bundles[name])
    contenders = valuation.count_contenders(policies, incumbent)
    baselines |= {"myopic": policies["myopic"]} if "myopic" in policies else {}
    limits = panel.settings.guardrails
    assessments: list[Assessment] = []
    for name, bundle in bundles.items():
        policy, replayed = policies[name], panel.replay.run(bundle)
        lift, check = valuation.lift(policy, incumbent, contenders[name]), one_step(replayed)
        guardrails = check_sessions(policy, incumbent, panel.names, panel.starts, limits)
        guardrails.append(check_latency(bundle, panel.judges[0], panel.names, panel.starts, limits))
        doubts = [f"{doubt} {REMEDY}" for doubt in _doubts(panel, policy, incumbent, replayed, check)]
        verdict, reason = decide(lift, fidelity, panel.too_few_users() + doubts, guardrails)
        assessments.append(
            Assessment(
                name=name,
                version=bundle.manifest.version,
                verdict=verdict,
                reason=reason,
                lift=lift,
                estimate=valuation.estimate(policy),
                versus={
                    other: valuation.lift(policy, base, contenders[name])
                    for other, base in baselines.items()
                    if other != name
                },
                parts=policy.parts,
                pages=policy.pages,
                unsupported_share=policy.unsupported,
                guardrails=guardrails,
                off_policy=check,
                ranking=panel.ranked(replayed),
            )
        )
        del bundle  # a large one, before the next is loaded
    return GateReport(
        unit="reward per session",
        incumbent=champion.manifest.version if champion else "logging",
        incumbent_estimate=valuation.estimate(incumbent),
        incumbent_parts=incumbent.parts,
        incumbent_pages=incumbent.pages,
        candidates=assessments,
        winner=winner(assessments),
        fidelity=fidelity,
        real_sessions=real,
        simulated_sessions=simulated_sessions(reenacted, panel.log),
        observed=observed_returns(panel.log.data),
    )
