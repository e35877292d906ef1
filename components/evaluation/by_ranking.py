"""Assess candidates by how they rank the next item."""

from slatewise.components.evaluation.driver import Bundles
from slatewise.components.evaluation.estimators import Estimate, clustered_mean, discounted_gain
from slatewise.components.evaluation.guardrails import check_latency
from slatewise.components.evaluation.panel import Panel
from slatewise.components.evaluation.replayed import Replayed
from slatewise.components.evaluation.valuation import widened
from slatewise.components.evaluation.verdict import decide, winner
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.results import (
    Assessment,
    GateReport,
    Progress,
)


def by_ranking(panel: Panel, bundles: Bundles, champion: Bundle | None, progress: Progress) -> GateReport:
    """A log of positives shows no real skips, so returns cannot be simulated."""

    def ndcg(replayed: Replayed) -> Estimate:
        gain = clustered_mean(discounted_gain(replayed.rank, panel.replay.cutoff), replayed.user)
        return Estimate(max(gain.value, 1e-4), gain.influence)

    baselines = {"popularity": ndcg(panel.replay.run(None))}
    baselines |= {"champion": ndcg(panel.replay.run(champion))} if champion else {}
    incumbent = "champion" if champion else "popularity"
    assessments: list[Assessment] = []
    for name, bundle in bundles.items():
        progress(len(assessments) + 1, len(bundles) + 1)
        replayed = panel.replay.run(bundle)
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
        doubts = panel.too_few_users()
        if champion and versus["popularity"].low <= 0:
            doubts.append("It does not clearly rank better than popularity. More users would settle it.")
        guardrails = [
            check_latency(bundle, panel.judges[0], panel.names, panel.starts, panel.settings.guardrails)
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
                ranking=panel.ranked(replayed),
            )
        )
        del bundle
    return GateReport(
        unit=f"NDCG@{panel.replay.cutoff} of the next item",
        incumbent=champion.manifest.version if champion else "popularity",
        incumbent_estimate=baselines[incumbent].interval,
        candidates=assessments,
        winner=winner(assessments),
    )
