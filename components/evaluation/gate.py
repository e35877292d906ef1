"""The gate stage: decide which exported candidate, if any, should replace the incumbent."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from slatewise.components.evaluation import valuation
from slatewise.components.evaluation.correction import correct
from slatewise.components.evaluation.driver import Bundles, Names
from slatewise.components.evaluation.estimators import Estimate, clustered_mean, discounted_gain, ranking
from slatewise.components.evaluation.fidelity import (
    best_sessions,
    check_fidelity,
    real_sessions,
    simulated_sessions,
)
from slatewise.components.evaluation.guardrails import check_latency, check_sessions
from slatewise.components.evaluation.judge import Judge
from slatewise.components.evaluation.observed import observed_returns
from slatewise.components.evaluation.replayed import Replay, Replayed, one_step
from slatewise.components.evaluation.valuation import Valuation, widened
from slatewise.components.evaluation.verdict import decide
from slatewise.components.model.log import Log
from slatewise.components.model.runtime import prepare
from slatewise.components.model.store import load_model
from slatewise.components.serving.runtime import Bundle
from slatewise.components.simulator.environment import Environment
from slatewise.data_contracts.config.learning import GateSettings
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.results import (
    GATE_FILE,
    Assessment,
    GateReport,
    OffPolicy,
    Progress,
    Ranking,
    Role,
    SessionProfile,
)
from slatewise.data_contracts.trajectories import Split

JUDGES: tuple[Role, ...] = ("judge", "select")  # never the simulator that agents trained against
LONGER = 2.5  # than a logged session: good policies keep users, and departed ones are played on a while
MIN_EFFECTIVE_ROWS = 30
MIN_USERS = 20
MIN_SERVED_SESSIONS = 100
REMEDY = "Logging traffic with some slots filled at random, or from this policy, would settle it."


class Gate:
    def __init__(self, log: Log, simulators: dict[Role, Path], settings: GateSettings, seed: int) -> None:
        self.log, self.settings, self.seed, self.names = log, settings, seed, Names(log)
        self.judges = [Judge(Environment(load_model(simulators[role], log.device), log)) for role in JUDGES]
        self.real, self.ceiling = real_sessions(log), best_sessions(log)
        held_out = self.judges[0].held_out
        chance_endings = float(held_out.stay_variance.mean()) * len(log.training_rows())
        self.leaving_noise = chance_endings**0.5 / max(len(log.session_starts(Split.TRAIN)), 1)
        starts = np.random.default_rng(seed).permutation(log.session_starts(Split.GATE))
        played = min(LONGER * self.real.pages, log.space.horizon)
        starts = np.resize(starts, int(np.clip(settings.pages / played, 16, 4096)))
        self.starts = starts[np.argsort(log.data.page_time[starts], kind="stable")]
        self.openings = [judge.world.start(self.starts) for judge in self.judges]
        self.held_out_users = len(np.unique(log.page_user[log.pages_of(Split.GATE)]))
        replayed = settings.pages if log.space.log.positives_only else settings.pages // 6
        self.replay = Replay(self.judges[0], self.names, replayed)
        self.shares = log.tensor(
            np.bincount(log.data.row_item, minlength=len(self.names.items)) / len(log.data.row_item)
        )

    def value(self, bundle: Bundle | None, explore: float = 0.0) -> Valuation:
        played = [
            judge.play(bundle, self.names, self.starts, opening, len(JUDGES) * self.seed + number, explore)
            for number, (judge, opening) in enumerate(zip(self.judges, self.openings, strict=True))
        ]
        corrections = [
            correct(sessions, judge.held_out, self.shares, self.log.space.log.leave_reward)
            for sessions, judge in zip(played, self.judges, strict=True)
        ]
        observed = None if bundle else self.real.reward
        return Valuation(
            played, corrections, self.log.page_user[self.starts], self.leaving_noise, self.ceiling, observed
        )

    def reenact(self, champion: Bundle | None, logging: Valuation) -> tuple[Valuation, SessionProfile]:
        """Simulated and real sessions of one policy that wrote the log.

        A champion with traffic plays itself, exploring as it did: an imitation of it would be poor.
        """
        data = self.log.data
        versions = np.array(data.spec.policy_versions)
        served = (versions == (champion.manifest.version if champion else None))[data.page_policy]
        if np.count_nonzero(served & data.page_starts_session) < MIN_SERVED_SESSIONS:
            return logging, self.real
        explored = data.row_propensity[np.repeat(served, np.diff(data.page_offsets))] < 0.5
        return self.value(champion, float(explored.mean())), real_sessions(self.log, served)

    def ranked(self, replayed: Replayed) -> Ranking | None:
        rewarded = replayed.reward > 0
        if not rewarded.any():
            return None
        return ranking(replayed.rank[rewarded], replayed.user[rewarded], self.replay.cutoff)

    def too_few_users(self) -> list[str]:
        if self.held_out_users >= MIN_USERS:
            return []
        return [f"Only {self.held_out_users} users are held out. About 200 users in all would settle it."]

    def doubts(
        self, policy: Valuation, incumbent: Valuation, replayed: Replayed, check: OffPolicy
    ) -> Iterator[str]:
        """Why the log may not bear out the simulator on this policy."""
        if policy.unsupported > self.settings.max_unsupported and policy.covered <= incumbent.value:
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

    def by_return(self, bundles: Bundles, champion: Bundle | None, progress: Progress) -> GateReport:
        baselines = {"logging": self.value(None)} | ({"champion": self.value(champion)} if champion else {})
        logging, incumbent = baselines["logging"], baselines.get("champion", baselines["logging"])
        reenacted, real = self.reenact(champion, logging)
        fidelity = check_fidelity(self.judges, reenacted, real)
        policies: dict[str, Valuation] = {}
        for name in bundles:
            progress(len(policies) + 1, len(bundles) + 1)
            policies[name] = self.value(bundles[name])
        contenders = valuation.count_contenders(policies, incumbent)
        baselines |= {"myopic": policies["myopic"]} if "myopic" in policies else {}
        limits = self.settings.guardrails
        assessments: list[Assessment] = []
        for name, bundle in bundles.items():
            policy, replayed = policies[name], self.replay.run(bundle)
            lift, check = valuation.lift(policy, incumbent, contenders[name]), one_step(replayed)
            guardrails = check_sessions(policy, incumbent, self.names, self.starts, limits)
            guardrails.append(check_latency(bundle, self.judges[0], self.names, self.starts, limits))
            doubts = [f"{doubt} {REMEDY}" for doubt in self.doubts(policy, incumbent, replayed, check)]
            verdict, reason = decide(lift, fidelity, self.too_few_users() + doubts, guardrails)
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
                    ranking=self.ranked(replayed),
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
            winner=_winner(assessments),
            fidelity=fidelity,
            real_sessions=real,
            simulated_sessions=simulated_sessions(reenacted, self.log),
            observed=observed_returns(self.log.data),
        )

    def by_ranking(self, bundles: Bundles, champion: Bundle | None, progress: Progress) -> GateReport:
        """A log of positives shows no real skips, so returns cannot be simulated: rank the next item."""

        def ndcg(replayed: Replayed) -> Estimate:
            gain = clustered_mean(discounted_gain(replayed.rank, self.replay.cutoff), replayed.user)
            return Estimate(max(gain.value, 1e-4), gain.influence)

        baselines = {"popularity": ndcg(self.replay.run(None))}
        baselines |= {"champion": ndcg(self.replay.run(champion))} if champion else {}
        incumbent = "champion" if champion else "popularity"
        assessments: list[Assessment] = []
        for name, bundle in bundles.items():
            progress(len(assessments) + 1, len(bundles) + 1)
            replayed = self.replay.run(bundle)
            own = ndcg(replayed)
            # The error of the paired difference decides; the baseline only sets the scale.
            versus = {
                other: widened(
                    own.value / base.value - 1,
                    Estimate(0.0, own.influence - base.influence).standard_error / base.value,
                    len(bundles),
                )
                for other, base in baselines.items()
            }
            doubts = self.too_few_users()
            if champion and versus["popularity"].low <= 0:
                doubts.append("It does not clearly rank better than popularity. More users would settle it.")
            guardrails = [
                check_latency(bundle, self.judges[0], self.names, self.starts, self.settings.guardrails)
            ]
            verdict, reason = decide(versus[incumbent], [], doubts, guardrails)
            assessments.append(
                Assessment(
                    name=name,
                    version=bundle.manifest.version,
                    verdict=verdict,
                    reason=reason.replace("It earns", "It scores"),
                    lift=versus[incumbent],
                    estimate=own.interval,
                    versus=versus,
                    guardrails=guardrails,
                    ranking=self.ranked(replayed),
                )
            )
            del bundle
        return GateReport(
            unit=f"NDCG@{self.replay.cutoff} of the next item",
            incumbent=champion.manifest.version if champion else "popularity",
            incumbent_estimate=baselines[incumbent].interval,
            candidates=assessments,
            winner=_winner(assessments),
        )


def _winner(assessments: list[Assessment]) -> str | None:
    """Of those that pass, the best by a mark halfway between its estimate and its lower bound.

    Slots that the log does not cover count three quarters, so the better founded of two equals wins.
    """

    def mark(entry: Assessment) -> float:
        return (1 + (entry.lift.value + entry.lift.low) / 2) * (1 - (entry.unsupported_share or 0) / 4)

    passed = [entry for entry in assessments if entry.verdict == "pass"]
    return max(passed, key=mark).name if passed else None


@torch.no_grad()
def run_gate(
    trajectories: Path,
    simulators: dict[Role, Path],
    bundles: dict[str, Path],
    champion: Path | None,
    settings: GateSettings,
    *,
    seed: int,
    out: Path,
    progress: Progress | None = None,
) -> GateReport:
    log = Log(trajectories, prepare("cpu", seed, "gate"))
    if not len(log.pages_of(Split.GATE)):
        raise InputError(
            f"Too little data: none of the log's {len(log.data.user_split)} users is held out for the gate. "
            "Add logs until there are at least 200 users."
        )
    gate = Gate(log, simulators, settings, seed)
    assess = gate.by_ranking if log.space.log.positives_only else gate.by_return
    loaded = Bundles(bundles)
    report = assess(loaded, Bundle(champion) if champion else None, progress or (lambda done, total: None))
    (out / GATE_FILE).write_text(report.model_dump_json(), encoding="utf-8")
    return report
