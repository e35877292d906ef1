"""The agents benchmark: `python -m tests.benchmarks.agents --help`, from the repository's root."""

import argparse
import os
import sys
from pathlib import Path

import yaml

from ..truth.cases import CASES
from ..truth.marketplace_oracle import VARIATIONS
from ..truth.runs import Series, failures_of, run_all
from .plot import plot_sweep
from .tables import all_tables, load_runs, returns_table
from .variants import ABLATIONS, SWEEP, WORLD, Trial


def run(args):
    """Run the pipeline on each seed's log, then the ablations and the sweep. It resumes where it stopped."""
    sizes = {key: getattr(args, key) for key in ("log_users", "play_users")}
    folder = args.results.absolute() / "runs" / WORLD
    series = {
        seed: Series(folder / str(seed), WORLD, seed, 0, args.probes, args.settings, sizes, strict=False)
        for seed in args.seeds
    }
    failures = run_all(series.values(), args.jobs)
    trials = []
    for done in load_runs(args.results, args.seeds):
        for failure in failures_of(series[done.seed].summary(0)):
            failures += 1
            print(f"Failed in seed {done.seed}: {failure}")
        variants = [*ABLATIONS.values(), *(SWEEP if done.seed == args.seeds[0] else [])]
        trials += [Trial(series[done.seed], one) for one in variants if one.agent in done.truth]
    failures += run_all([trial for trial in trials if not trial.record.exists()], args.jobs)
    tables(args)
    sys.exit(1 if failures else 0)


def tables(args):
    """Print the stored results as Markdown, and plot the sweep."""
    runs = load_runs(args.results, args.seeds)
    if not runs:
        sys.exit(f"No results in {args.results}.")
    print(all_tables(runs))
    if swept := [run for run in runs if any(variant.name in run.truth for variant in SWEEP)]:
        path = args.plot or args.results / "ads.svg"
        plot_sweep(swept[0], path)
        print(f"The plot is in {path}.", file=sys.stderr)


def oracles(args):
    """Print what each of the world's effects is worth to an oracle that sees the users' hidden state."""
    case = CASES[WORLD]
    policies = case.references() | VARIATIONS
    print(
        returns_table(
            {name: [case.truth(policy, seed) for seed in args.seeds] for name, policy in policies.items()}
        )
    )


def main():
    stored = argparse.ArgumentParser(add_help=False)
    stored.add_argument("--results", type=Path, default=Path("artifacts/agents"))
    stored.add_argument("--plot", type=Path, help="an .svg or .png file; by default ads.svg in the results")
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.agents")
    commands = parser.add_subparsers(required=True)

    def command(action, seeds, *parents):
        sub = commands.add_parser(action.__name__, help=action.__doc__, parents=parents)
        sub.set_defaults(action=action)
        sub.add_argument("--seeds", nargs="+", type=int, default=seeds)
        return sub.add_argument

    option = command(run, [0, 1, 2, 3, 4], stored)
    option("--jobs", type=int, default=os.cpu_count())
    option("--settings", type=yaml.safe_load, default={}, help="config keys to add, as YAML")
    option("--probes", action="store_true", help="also gate the exploiting and weak candidates")
    option("--log-users", type=int, default=CASES[WORLD].log_users)
    option("--play-users", type=int, default=CASES[WORLD].play_users)
    command(tables, None, stored)
    command(oracles, [0])
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    main()
