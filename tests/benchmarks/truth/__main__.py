"""The truth benchmark: `python -m tests.benchmarks.truth --help`, from the repository's root."""

import argparse
from pathlib import Path

from slatewise.components.worlds import write_log
from slatewise.components.worlds.policies import BundlePolicy, RecommenderPolicy
from slatewise.components.worlds.returns import policy_return

from .cases import CASES
from .oracles import uniform


def log(args):
    """Write a world's first log and its config."""
    print(CASES[args.world].write_first_log(args.folder, args.seed))


def serve(args):
    """Write the log of a round: a bundle serves a third as many users as the first log had."""
    case = CASES[args.world]
    rows = write_log(
        case.world, args.log, case.log_users // 3, args.seed, period=args.round, bundle=args.bundle
    )
    print(f"{rows:,} rows in {args.log}")


def play(args):
    """Print the true return of bundles; with none, that of the reference policies."""
    case = CASES[args.world]
    load = RecommenderPolicy if args.public else BundlePolicy
    policies = {str(bundle): load(bundle) for bundle in args.bundles}
    references = {"uniform": uniform, "logging": case.world.logging_policy()} | case.oracles
    for name, policy in (policies or references).items():
        earned = policy_return(
            case.world, policy, args.users or case.play_users, args.seed, period=args.round + 1
        )
        print(f"{earned.value:8.2f} ± {earned.standard_error:.2f}  {name}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.truth")
    commands = parser.add_subparsers(required=True)

    def command(action, *, one_world=True):
        sub = commands.add_parser(action.__name__, help=action.__doc__, description=action.__doc__)
        sub.set_defaults(action=action)
        if one_world:
            sub.add_argument("world", choices=CASES)
            sub.add_argument("--seed", type=int, default=0)
        return sub

    command(log).add_argument("folder", type=Path)
    sub = command(serve)
    sub.add_argument("bundle", type=Path)
    sub.add_argument("log", type=Path)
    sub.add_argument("--round", type=int, default=1)
    sub = command(play)
    sub.add_argument("bundles", type=Path, nargs="*")
    sub.add_argument("--users", type=int)
    sub.add_argument("--round", type=int, default=0, help="the last round that the bundles learned from")
    sub.add_argument("--public", action="store_true", help="send whole histories to Recommender (slow)")
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    main()
