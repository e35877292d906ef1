"""The command line. Commands are imported once chosen, so that `--help` and `status` answer at once."""

import argparse
import errno
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from slatewise.data_contracts.errors import InputError
from slatewise.flows import DEFAULT_WORKDIR, STAGES


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="slatewise",
        description="Turn recommendation logs into a gated ONNX policy.",
        epilog="New here? Try `slatewise demo`, then `slatewise init YOUR_LOG`.",
    )
    root.add_argument(
        "--version", action=_Version, nargs=0, dest=argparse.SUPPRESS, help="show the release and exit"
    )
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        module: str, name: str, summary: str, workdir: Path | None = DEFAULT_WORKDIR
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        sub.set_defaults(command=(module, name))
        if workdir:
            hint = "the working folder (default: %(default)s)"
            sub.add_argument("--workdir", type=Path, default=workdir, metavar="DIR", help=hint)
        return sub

    demo = command("demo", "demo", "run the pipeline on a built-in marketplace", DEFAULT_WORKDIR / "demo")

    init = command("data", "init", "look at a log and write a config for it", None)
    init.add_argument("log", metavar="LOG", help="a file, folder or glob")
    init.add_argument(
        "--output", type=Path, default=Path("slatewise.yaml"), metavar="FILE", help="default: %(default)s"
    )

    run = command("run", "run", "turn logs into a gated policy")
    run.add_argument("source", metavar="CONFIG_OR_LOG")
    run.add_argument("--until", choices=STAGES, metavar="STAGE", help=f"the last stage: {', '.join(STAGES)}")

    status = command("registry", "status", "show the champion and the other versions")
    for sub in (demo, run, status):
        sub.add_argument(
            "--json", action="store_true", dest="as_json", help="print JSON alone to standard output"
        )

    promote = command(
        "registry", "promote", "make a version the champion, and end the pause after a rollback"
    )
    promote.add_argument(
        "version", nargs="?", metavar="VERSION", help="default: the one waiting, or the canary"
    )

    command("registry", "rollback", "return to the previous champion, and pause promotion")

    export = command("registry", "export", "copy the champion to a folder or bucket")
    export.add_argument("destination", metavar="DEST", help="a folder, or an s3://, gs:// or az:// address")
    export.add_argument(
        "--layout", choices=("bundle", "triton"), default="bundle", help="default: %(default)s"
    )

    serve = command("registry", "serve", "serve the champion over HTTP")
    serve.add_argument(
        "--host", default="127.0.0.1", help="any other needs SLATEWISE_TOKEN (default: %(default)s)"
    )
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="default: %(default)s")
    serve.add_argument(
        "--explore", type=float, default=0.05, metavar="SHARE", help="of slots (default: %(default)s)"
    )
    serve.add_argument(
        "--log-folder", type=Path, metavar="DIR", help="default: `served` in the working folder"
    )
    serve.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="default: %(default)s"
    )

    deploy = command("schedule", "deploy", "create the schedule, the trigger and the rollback in Prefect")
    notify = command("schedule", "notify", "tell the deployment that new logs have arrived")
    for sub in (deploy, notify):
        sub.add_argument(
            "source", nargs="?", metavar="CONFIG", help="default: the last run's, or slatewise.yaml"
        )

    erase = command("data", "erase", "remove a user's rows from the working folder, for good")
    erase.add_argument("user_id", metavar="USER_ID")
    return root


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit 0 when the command finished, 2 on bad input or config, and 1 on anything else."""
    options = vars(parser().parse_args(arguments))
    module, name = options.pop("command")
    try:
        getattr(import_module(f"slatewise.flows.commands.{module}"), name)(**options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. The same command continues from where this one stopped.", file=sys.stderr)
    except (ConnectionError, PermissionError) as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception as error:
        if os.strerror(errno.ENOSPC) not in str(error):
            traceback.print_exc()
        else:
            print(f"error: {error}. Free some space and run the same command; it continues.", file=sys.stderr)
    else:
        return 0
    return 1


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"slatewise {import_module('importlib.metadata').version('slatewise')}")
        parser.exit()
