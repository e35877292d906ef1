"""What the parts share: the run under test, the clock and the tables."""

import os
import platform
import re
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from slatewise.components.model.log import Log
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.summary import SUMMARY_FILE, Summary
from tests import toy_logs


@dataclass(frozen=True)
class Bench:
    workdir: Path | None
    config: Path | None
    scratch: Path
    device: torch.device
    tiny: bool
    compile: bool

    @cached_property
    def summary(self):
        """Of the latest run that trained its agents itself, or else the latest that has any."""
        paths = sorted(self.workdir.glob(f"runs/*/{SUMMARY_FILE}"))
        runs = [Summary.model_validate_json(path.read_bytes()) for path in paths]
        if not (runs := [run for run in runs if "train.myopic" in run.stages]):
            raise InputError(f"{self.workdir} has no run that got as far as training.")
        return max(runs, key=lambda run: ("train.myopic" not in run.reused, run.run_id))

    @cached_property
    def stages(self):
        """Folders by stage name. The working folder may have moved since its run."""
        if self.workdir:
            stages = self.summary.stages.items()
            return {name: self.workdir / "stages" / name / folder.name for name, folder in stages}
        folder = toy_logs.market_log(self.scratch / "toy", users=100 if self.tiny else 6000)
        toy_logs.prepare_ranker(folder, 2 if self.tiny else 60)
        models = {"simulator.train": "train", "simulator.select": "select", "train.myopic": "myopic"}
        return {"trajectories": folder} | {stage: folder / name for stage, name in models.items()}

    @cached_property
    def log(self):
        return Log(self.stages["trajectories"], self.device)

    @property
    def shape(self):
        data, space = self.log.data, self.log.space
        page = f"{space.log.page_size}{' and an ad' if space.ads else ''}"
        return f"{len(data.row_item):,} rows, {len(data.item_ids) - 1:,} items, pages of {page}"

    def size(self, *, tiny, cpu, cuda=None):
        return tiny if self.tiny else cuda if cuda and self.device.type == "cuda" else cpu

    def clock(self):
        if self.device.type == "cpu":
            return time.process_time()
        torch.cuda.synchronize()
        return time.perf_counter()

    def seconds(self, action):
        start = self.clock()
        action()
        return self.clock() - start

    def machine(self):
        info = Path("/proc/cpuinfo")
        model = info.exists() and re.search(r"^model name\s*: (.*)", info.read_text(), re.M)
        cpu = f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores"
        timing = "Rates are per second of CPU time, on one thread."
        if self.device.type == "cuda":
            timing = f"Rates are by the clock, on one {torch.cuda.get_device_name()}."
        return f"{cpu}, load {os.getloadavg()[0]:.1f}; torch {torch.__version__}. {timing}"


def heading(title, note, *columns):
    print(f"\n## {title}\n\n{note}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
