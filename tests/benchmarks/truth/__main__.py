"""The truth benchmark: `python -m tests.benchmarks.truth --help`, from the repository's root."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from slatewise.components.workdir import write_atomic
from slatewise.components.worlds import write_config
from slatewise.components.worlds.policies import BundlePolicy, RecommenderPolicy

from .cases import CASES
from .peers import PEERS
from .records import PeerRun
from .runs import Series, run_all
from .tables import all_tables

QUICK_WORLDS = ["single", "clickbait"]
DAILY_RUNS = 20


def run(args):
    """Run the pipeline on each world and seed, and after each round. It resumes where it stopped."""
    _run_series(args, "runs", args.worlds or CASES, args.seeds, args.rounds, probes=args.probes)


def quick(args):
    """The 15-minute form: the first log of one outside world and one built-in world."""
    _run_series(args, "runs", QUICK_WORLDS, [0], 0, probes=True)


def daily(args):
    """Run on twenty days of a world in which no policy is better than another, and count the promotions."""
    _run_series(args, "daily", ["no_effect"], args.seeds, DAILY_RUNS - 1, probes=False)


def tables(args):
    """Print the stored results as Markdown."""
    print(all_tables(args.results, args.worlds, args.seeds))


def peer(args):
    """Train another library on a world's first log, play it and store the result."""
    case = CASES[args.world]
    for name, seconds, policy in PEERS[args.library](case, args.seed):
        truth = case.truth(policy, args.seed)
        record = PeerRun(world=args.world, seed=args.seed, name=name, seconds=seconds, truth=truth)
        path = args.results / "peers" / f"{args.world} {args.seed} {name}.json"
        write_atomic(path, record.model_dump_json())
        _show(name, truth)


def log(args):
    """Write a world's first log and its config."""
    case, path = CASES[args.world], args.folder / "log.parquet"
    print(f"{case.write_log(path, args.seed):,} rows for {write_config(case.world, path)}")


def serve(args):
    """Write the log of a round: a bundle serves a third as many users as the first log had."""
    print(f"{CASES[args.world].write_log(args.log, args.seed, args.round, args.bundle):,} rows in {args.log}")


def play(args):
    """Print the true return of bundles; with none, that of the reference policies."""
    case, load = CASES[args.world], RecommenderPolicy if args.public else BundlePolicy
    case = replace(case, play_users=args.users or case.play_users)
    for name, policy in ({path: load(path) for path in args.bundles} or case.references()).items():
        _show(name, case.truth(policy, args.seed, args.round))


def _show(name, truth):
    print(
        f"{truth.reward:8.2f} ± {truth.error:.2f} a session, {truth.per_page:.3f} a page  {name}", flush=True
    )


def _run_series(args, kind, worlds, seeds, rounds, *, probes):
    folder = args.results.absolute() / kind
    series = [
        Series(folder / world / str(seed), world, seed, rounds, probes, args.settings)
        for seed in seeds
        for world in worlds
    ]
    failures = run_all(series, args.jobs)
    print(all_tables(args.results, worlds, seeds))
    sys.exit(1 if failures else 0)


def main():
    stored, world, pipeline = (argparse.ArgumentParser(add_help=False) for _ in range(3))
    stored.add_argument("--results", type=Path, default=Path("artifacts/truth"))
    world.add_argument("world", choices=CASES)
    world.add_argument("--seed", type=int, default=0)
    pipeline.add_argument("--jobs", type=int, default=os.cpu_count())
    pipeline.add_argument("--settings", type=yaml.safe_load, default={}, help="config keys to add, as YAML")

    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.truth")
    commands = parser.add_subparsers(required=True)

    def command(action, *parents):
        sub = commands.add_parser(action.__name__, help=action.__doc__, parents=parents)
        sub.set_defaults(action=action)
        return sub.add_argument

    option = command(run, stored, pipeline)
    option("--worlds", nargs="+", choices=CASES)
    option("--seeds", nargs="+", type=int, default=[0, 1, 2])
    option("--rounds", type=int, default=2)
    option("--no-probes", dest="probes", action="store_false", help="skip the exploiting and weak candidates")
    command(quick, stored, pipeline)
    command(daily, stored, pipeline)("--seeds", nargs="+", type=int, default=[0])
    option = command(tables, stored)
    option("--worlds", nargs="+", choices=CASES)
    option("--seeds", nargs="+", type=int)
    command(peer, stored, world)("library", choices=PEERS)
    command(log, world)("folder", type=Path)
    option = command(serve, world)
    option("bundle", type=Path)
    option("log", type=Path)
    option("--round", type=int, default=1)
    option = command(play, world)
    option("bundles", type=Path, nargs="*")
    option("--users", type=int)
    option("--round", type=int, default=0, help="the last round that the bundles learned from")
    option("--public", action="store_true", help="send whole histories to Recommender (slow)")
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    main()
