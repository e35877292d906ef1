"""A project small enough to run in seconds, and easy enough that its first run promotes a policy."""

import os
import subprocess
import sys
import time
from dataclasses import replace

import yaml

from slatewise.components.worlds import Storefront, write_log
from slatewise.data_contracts.config.load import load_config
from slatewise.flows.pipeline import run_pipeline

# A few items are far better than the rest, and the log shows them at random.
WORLD = Storefront(
    users=3000, items=16, categories=2, page_size=2, repeats="allow", click_base=-1.2, appeal_spread=1.5,
    taste=0.0, bait_share=0.0, mood_effect=0.0, boredom=0.0, boredom_leaving=0.0, leave_base=0.0,
    logging_random=1.0,
)  # fmt: skip
CHANGED_WORLD = replace(WORLD, seed=7)  # the old favourites are now ordinary
SETTINGS = {
    "logs": {"path": "logs"},
    "rewards": {"skip": 0, "click": 1, "purchase": 1},
    "agents": ["deers"],
    "simulator": {"steps": 40},
    "training": {"myopic": {"steps": 40}, "deers": {"steps": 8}, "pacer": {"steps": 8}},
    "gate": {"pages": 2000},
}
SLATEWISE = [sys.executable, "-m", "slatewise.flows"]


def write_project(folder, **settings):
    """Write the first day's log and a config, and return the config's path."""
    write_log(WORLD, folder / "logs" / "0.parquet", WORLD.users, seed=0)
    return write_settings(folder, **settings)


def write_settings(folder, **settings):
    path = folder / "slatewise.yaml"
    path.write_text(yaml.safe_dump(SETTINGS | settings, sort_keys=False))
    return path


def run(folder, until=None, **settings):
    """Run the project in this process, with other settings if any are given."""
    config = write_settings(folder, **settings) if settings else folder / "slatewise.yaml"
    return run_pipeline(load_config(config), folder / "artifacts", until=until)


def wait_for(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return found


def group_is_gone(group):
    """Whether no process of a group is left but zombies, which nobody may be there to reap."""
    listing = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True)
    states = [state for pgid, state in map(str.split, listing.stdout.splitlines()) if int(pgid) == group]
    return all(state.startswith("Z") for state in states)


def start(*arguments, cwd, env=None):
    """A command in a process group of its own, as a shell would start it."""
    return subprocess.Popen(
        [*SLATEWISE, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def result(summary):
    """What must be the same however a run went: every figure and every bundle's checksum."""
    candidates = [entry.model_dump(exclude={"bundle"}) for entry in summary.candidates]
    return summary.rows, summary.simulator, candidates, summary.promoted, summary.champion.name
