"""Markdown tables from the stored results."""

from dataclasses import dataclass
from itertools import groupby
from statistics import fmean, median

from slatewise.data_contracts.results import Interval

from .cases import CASES
from .probes import EXPLOITING, WEAK
from .records import PeerRun, Run

WORSE, BETTER = -0.05, 0.2  # true lifts at which a pass is false, and at which one is due


@dataclass(frozen=True)
class Pair:
    """The gate's finding on a candidate against a rival, and the truth."""

    kind: str  # "ordinary", "exploiting" or "weak"
    trained_rival: bool
    verdict: bool  # False where the rival was not the incumbent, and the interval alone decides `passed`
    explores: bool
    passed: bool
    stated: Interval
    true_lift: float


def pairs_of(run):
    probes = dict.fromkeys(EXPLOITING, "exploiting") | dict.fromkeys(WEAK, "weak")
    added = [one for one in run.probe_gate.candidates if one.name in probes] if run.probe_gate else []
    incumbent = "champion" if "champion" in run.truth else "logging"
    for one in run.gate.candidates + added:
        if one.version == run.gate.incumbent:
            continue
        for rival, stated in (one.versus | {incumbent: one.lift}).items():
            if rival != one.name and rival in run.truth:
                yield Pair(
                    kind=probes.get(one.name, "ordinary"),
                    trained_rival=rival != "logging",
                    verdict=rival == incumbent,
                    explores=CASES[run.world].explores,
                    passed=one.verdict == "pass" if rival == incumbent else stated.low > 0,
                    stated=stated,
                    true_lift=run.truth[one.name].reward / run.truth[rival].reward - 1,
                )


def gate_table(runs):
    """False passes, power and intervals, by group of pairs."""
    pairs = [pair for run in runs for pair in pairs_of(run)]
    judged = [pair for pair in pairs if pair.verdict]
    groups = {
        "All verdicts": judged,
        **{
            f"{kind.capitalize()} candidates": [pair for pair in judged if pair.kind == kind]
            for kind in ("ordinary", "exploiting", "weak")
        },
        "Against the logging policy": [pair for pair in judged if not pair.trained_rival],
        "Against a trained champion": [pair for pair in judged if pair.trained_rival],
        "Against `myopic`, by interval alone": [p for p in pairs if p.trained_rival and not p.verdict],
    }
    header = [
        "Pairs",
        "Count",
        "Passed, of those 5% worse",
        "Passed, of those 20% better where the log explores",
    ]
    return markdown(
        [*header, "Interval holds the true lift", "Median width"],
        [
            [
                name,
                len(group),
                _share([pair.passed for pair in group if pair.true_lift <= WORSE]),
                _share([pair.passed for pair in group if pair.true_lift >= BETTER and pair.explores]),
                _share([pair.stated.low <= pair.true_lift <= pair.stated.high for pair in group]),
                f"{median(pair.stated.high - pair.stated.low for pair in group):.2f}",
            ]
            for name, group in groups.items()
            if group
        ],
    )


def returns_table(runs):
    """True reward per session of the champion after each run, or of the incumbent that it left in place."""
    references = ["uniform", "logging", "greedy oracle", "far-sighted oracle"]
    rounds = sorted({run.round for run in runs})
    rows = []
    for world, group in _grouped(runs, lambda run: run.world):
        first = [run for run in group if run.round == 0]
        rows.append(
            [world, len(first)]
            + [
                mean_cell([run.truth[name].reward for run in first if name in run.truth])
                for name in references
            ]
            + [mean_cell([run.serving.reward for run in group if run.round == round_]) for round_ in rounds]
            + [mean_cell([run.seconds for run in first if run.seconds])]
        )
    after = [f"After round {round_}" if round_ else "From the first log" for round_ in rounds]
    return markdown(
        ["World", "Seeds", *map(str.capitalize, references), *after, "First run, seconds on one core"], rows
    )


def champion_table(runs):
    """Mean true reward of each candidate, and the champion's as a multiple of its rivals'."""
    names = list(dict.fromkeys(one.name for run in runs for one in run.gate.candidates))
    rivals = {
        "best candidate": lambda run: max(run.truth[one.name].reward for one in run.gate.candidates),
        "`myopic`": lambda run: run.truth["myopic"].reward,
        "incumbent": lambda run: run.incumbent.reward,
    }
    return markdown(
        [
            "World",
            "Round",
            *(f"`{name}`" for name in names),
            "Promoted",
            *(f"Champion / {r}" for r in rivals),
        ],
        [
            [world, round_]
            + [mean_cell([run.truth[name].reward for run in group if name in run.truth]) for name in names]
            + [", ".join(run.promoted or "none" for run in group)]
            + [
                f"{fmean(run.serving.reward for run in group) / fmean(map(rival, group)):.2f}"
                for rival in rivals.values()
            ]
            for (world, round_), group in _grouped(runs, lambda run: (run.world, run.round))
        ],
    )


def peer_table(peers, runs):
    """Each peer beside the run on the same log, as reward per session (and per page)."""
    ours = {(run.world, run.seed): run for run in runs if run.round == 0}
    rows = []
    for peer in peers:
        run = ours.get((peer.world, peer.seed))
        truths = [peer.truth, run and run.truth["myopic"], run and run.serving]
        cells = [f"{truth.reward:.1f} ({truth.per_page:.2f})" if truth else "-" for truth in truths]
        rows.append([peer.world, peer.seed, peer.name, f"{peer.seconds:.0f} s", *cells])
    return markdown(["World", "Seed", "Peer", "Its training", "Its reward", "`myopic`", "Champion"], rows)


def daily_table(runs):
    return markdown(
        ["World", "Seed", "Runs", "Promotions"],
        [
            [*key, len(group), sum(run.promoted is not None for run in group)]
            for key, group in _grouped(runs, lambda run: (run.world, run.seed))
        ],
    )


def all_tables(results, worlds=(), seeds=()):
    def load(schema, pattern):
        found = (schema.model_validate_json(path.read_bytes()) for path in sorted(results.glob(pattern)))
        return [one for one in found if one.world in (worlds or CASES) and (not seeds or one.seed in seeds)]

    runs, daily = (load(Run, f"{folder}/*/*/round-*.json") for folder in ("runs", "daily"))
    peers = load(PeerRun, "peers/*.json")
    sections = {
        "True reward per session": runs and returns_table(runs),
        "The champion against the candidates": runs and champion_table(runs),
        "The gate": runs and gate_table(runs),
        "Peers: reward per session (and per page)": peers and peer_table(peers, runs),
        "Daily runs with nothing to gain": daily and daily_table(daily),
    }
    text = "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items() if table)
    return text or f"No results in {results}."


def _grouped(runs, key):
    return [(value, list(group)) for value, group in groupby(sorted(runs, key=key), key)]


def mean_cell(values):
    return f"{fmean(values):.1f}" if values else "-"


def _share(flags):
    return f"{sum(flags)} of {len(flags)} ({fmean(flags):.0%})" if flags else "-"


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])
