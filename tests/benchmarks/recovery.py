"""Interrupt runs at random points, and check that the next run ends as an uninterrupted one does.

    PYTHONPATH=tests python -m benchmarks.recovery [--kills 20] [--per-folder 1] [--small-disk DIR]

Each run starts with a champion and new logs that should replace it. `--small-disk` names a folder on a file
system of its own, such as a 200 MB tmpfs, which the benchmark fills in the middle of runs.
"""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from projects import CHANGED_WORLD, WORLD, group_is_gone, result, run, start, wait_for, write_project

from slatewise.components.registry import Registry
from slatewise.components.registry.bundles import read_bundle
from slatewise.components.serving import Recommender
from slatewise.components.worlds import write_log

MOST_BALLAST = 1 << 30


def kill(process, project):
    os.killpg(process.pid, signal.SIGKILL)


def ctrl_c(process, project):
    os.killpg(process.pid, signal.SIGINT)


def fill_disk(process, project):
    with suppress(OSError), (project / "ballast").open("wb", buffering=0) as ballast:
        while process.poll() is None:  # it also takes whatever the run frees
            with suppress(OSError):
                while ballast.write(bytes(1 << 16)):
                    pass
            time.sleep(0.05)


def interrupt(project, blow, lines, delay):
    """Strike `delay` seconds after the run has printed `lines` lines. Return whether that stopped it."""
    process = start("run", "slatewise.yaml", cwd=project)
    place = [process.stderr.readline() for _ in range(lines)][-1].strip().partition(" ")[0]
    time.sleep(delay)
    if process.poll() is None:
        blow(process, project)
    errors = process.communicate()[1]
    wait_for(lambda: group_is_gone(process.pid), pause=0.2)

    registry = Registry(project / "artifacts")
    for version in registry.status().releases:
        read_bundle(registry.bundle(version))
    (page,) = Recommender.load(project / "artifacts").recommend([{}])
    assert page.items
    assert "Traceback" not in errors, errors
    (project / "ballast").unlink(missing_ok=True)
    ending = errors.strip().rpartition("\n")[2][:90] if process.returncode > 0 else ""
    print(f"{blow.__name__} after {place}: exit {process.returncode}, {page.version} serves. {ending}")
    return process.returncode != 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--others", type=int, default=3, help="how many times Ctrl-C, and a full disk")
    parser.add_argument("--per-folder", type=int, default=1, help="blows before a run may finish")
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > MOST_BALLAST:
        parser.error("--small-disk must be on a file system of at most 1 GB")

    draw = random.Random(0)
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["PREFECT_HOME"] = f"{temporary}/prefect"
        os.environ.pop("PREFECT_API_URL", None)
        base = write_project(Path(temporary, "base")).parent
        old = run(base).champion.name
        write_log(CHANGED_WORLD, base / "logs/0.parquet", WORLD.users, seed=2, period=1)
        expected = run(shutil.copytree(base, Path(temporary, "uninterrupted")))
        print(f"Uninterrupted, from {old}: {expected.decision}")

        plan = [(fill_disk, options.others, options.small_disk)] if options.small_disk else []
        plan += [(kill, options.kills, Path(temporary)), (ctrl_c, options.others, Path(temporary))]
        for blow, wanted, disk in plan:
            landed = 0
            while landed < wanted:
                project = shutil.copytree(base, disk / "interrupted")
                count = min(options.per_folder, wanted - landed)
                for lines in sorted(draw.choices(range(1, len(expected.seconds) + 1), k=count)):
                    landed += interrupt(project, blow, lines, delay=draw.random())
                assert result(run(project)) == result(expected)
                print(f"{landed} of {wanted}: the next run gave the uninterrupted result")
                shutil.rmtree(project)


if __name__ == "__main__":
    main()
