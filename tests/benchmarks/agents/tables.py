"""Markdown tables from the stored results."""

from statistics import fmean

from slatewise.components.evaluation.estimators import clustered_mean

from ..truth.records import Run
from ..truth.tables import gate_table, markdown, mean_cell
from .variants import ABLATIONS, JUDGED_PER_USER, SWEEP, WORLD, VariantRun

PARTS = ["feedback", "value", "revenue"]


def load_runs(results, seeds=()):
    """Each seed's run, in order, with its variants added to `truth`."""
    runs = []
    for path in (results / "runs" / WORLD).glob("*/round-0.json"):
        run = Run.model_validate_json(path.read_bytes())
        variants = (
            VariantRun.model_validate_json(one.read_bytes())
            for one in path.parent.glob("variants/*/truth.json")
        )
        if not seeds or run.seed in seeds:
            runs.append(
                run.model_copy(update={"truth": run.truth | {one.name: one.truth for one in variants}})
            )
    return sorted(runs, key=lambda run: run.seed)


def difference(runs, name, rival, measure="reward"):
    """The mean gain over seeds with its 90% t interval. Within a seed, both met the same users."""
    pairs = [
        (getattr(run.truth[name], measure), getattr(run.truth[rival], measure))
        for run in runs
        if name != rival and {name, rival} <= run.truth.keys()
    ]
    if not pairs:
        return "-"
    gain = clustered_mean([ours - theirs for ours, theirs in pairs], range(len(pairs))).interval
    share = f"{gain.value / fmean(theirs for _, theirs in pairs):+.0%}"
    if len(pairs) == 1:
        return f"{gain.value:+.1f}, {share}, one seed"
    outcome = "better" if gain.low > 0 else "worse" if gain.high < 0 else "tie"
    return f"{gain.value:+.1f} ({gain.low:+.1f} to {gain.high:+.1f}), {share}, {outcome}"


def returns_table(truths):
    """From each policy's results, one per seed."""
    return markdown(
        [
            "Policy",
            "Seeds",
            "Reward per session",
            *map(str.capitalize, PARTS),
            "Pages per session",
            "Sessions per user",
            "Reward per user",
        ],
        [
            [name, len(group), mean_cell([one.reward for one in group])]
            + [mean_cell([one.parts[part] for one in group]) for part in PARTS]
            + [mean_cell([one.pages for one in group]), f"{fmean(one.sessions for one in group):.2f}"]
            + [mean_cell([one.per_user for one in group])]
            for name, group in truths.items()
            if group
        ],
    )


def differences_table(runs):
    def against_ablation(agent):
        if agent not in ABLATIONS:
            return ["-", "-"]
        ablation, per_user = ABLATIONS[agent], agent in JUDGED_PER_USER
        label = f"`{ablation.settings}`" + (", per user" if per_user else "")
        return [label, difference(runs, agent, ablation.name, "per_user" if per_user else "reward")]

    return markdown(
        ["Agent", "Against logging", "Against `myopic`", "Ablation", "Against its ablation"],
        [
            [
                agent,
                *(difference(runs, agent, rival) for rival in ("logging", "myopic")),
                *against_ablation(agent),
            ]
            for agent in _agents(runs)
        ],
    )


def estimates_table(runs):
    rows = []
    for agent in _agents(runs):
        found = [(run, one) for run in runs for one in run.gate.candidates if one.name == agent]
        rows.append(
            [
                agent,
                mean_cell([one.estimate.value for _, one in found]),
                mean_cell([run.truth[agent].reward for run, _ in found]),
                f"{fmean(one.lift.value for _, one in found):+.0%}",
                f"{fmean(run.truth[agent].reward / run.incumbent.reward - 1 for run, _ in found):+.0%}",
                f"{sum(one.verdict == 'pass' for _, one in found)} of {len(found)}",
                sum(run.promoted == agent for run in runs),
            ]
        )
    return markdown(["Agent", "Estimate", "Truth", "Estimated lift", "True lift", "Passed", "Promoted"], rows)


def promotions_table(runs):
    rows = []
    for run in runs:
        reward, best = max((run.truth[one.name].reward, one.name) for one in run.gate.candidates)
        rows.append([run.seed, run.promoted or "none", f"{run.serving.reward:.1f}", best, f"{reward:.1f}"])
    return markdown(["Seed", "Promoted", "Reward per session", "Best candidate", "Its reward"], rows)


def all_tables(runs):
    def truths(names):
        return {name: [run.truth[name] for run in runs if name in run.truth] for name in names}

    policies = ["logging"]
    for agent in _agents(runs):
        policies += [agent, ABLATIONS[agent].name] if agent in ABLATIONS else [agent]
    sweep = truths(variant.name for variant in SWEEP)
    sections = {
        "True returns": returns_table(truths([*policies, "greedy oracle", "far-sighted oracle"])),
        "Paired differences in reward per session, with 90% intervals over seeds": differences_table(runs),
        "Other weights on ads": any(sweep.values()) and returns_table(sweep),
        "The gate's estimates": estimates_table(runs),
        "The gate's choices": promotions_table(runs),
        "The gate's errors": gate_table(runs),
    }
    return "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items() if table)


def _agents(runs):
    return list(dict.fromkeys(one.name for run in runs for one in run.gate.candidates))
