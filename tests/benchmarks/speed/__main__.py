"""Speed beside peers and baselines, as Markdown: `python -m tests.benchmarks.speed --help`.

Without a working folder, or on CUDA, it needs only torch, numpy, pydantic and safetensors.
"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from slatewise.components.model.runtime import prepare
from slatewise.data_contracts.errors import InputError

from .bench import Bench

ON_DEVICE = ["environment", "fitting", "learning"]
OF_A_RUN = ["stages", *ON_DEVICE, "serving", "commands"]
PARTS = [*OF_A_RUN, "first-policy"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.speed")
    option = parser.add_argument
    option("workdir", type=Path, nargs="?", help="of a finished run, and only read; default: a toy log")
    option("--only", nargs="+", choices=PARTS, help="first-policy runs only if named, on its own log")
    option("--device", choices=["cpu", "cuda"], default="cpu", help=f"for {', '.join(ON_DEVICE)}")
    option("--config", type=Path, help="the run's, if it neither recorded one nor has one beside WORKDIR")
    option("--compile", action="store_true", help="also time the environment under torch.compile")
    option("--tiny", action="store_true", help="check that it runs; the figures mean nothing")
    args = parser.parse_args()
    parts = args.only or (OF_A_RUN if args.workdir and args.device == "cpu" else ON_DEVICE)
    if not args.workdir and (lacking := [part for part in parts if part in {*OF_A_RUN} - {*ON_DEVICE}]):
        parser.error(f"{', '.join(lacking)}: give the working folder of a finished run.")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            device = prepare(args.device, 0, "benchmark")
            bench = Bench(args.workdir, args.config, Path(scratch), device, args.tiny, args.compile)
            print(bench.machine())
            for part in parts:
                import_module(f".{part.replace('-', '_')}", __package__).report(bench)
        except InputError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
