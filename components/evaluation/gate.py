"""The gate stage: decide which exported candidate, if any, should replace the incumbent."""

from pathlib import Path

import torch

from slatewise.components.evaluation.by_ranking import by_ranking
from slatewise.components.evaluation.by_return import by_return
from slatewise.components.evaluation.driver import Bundles
from slatewise.components.evaluation.panel import Panel
from slatewise.components.model.log import Log
from slatewise.components.model.runtime import prepare
from slatewise.components.serving.runtime import Bundle
from slatewise.data_contracts.config.learning import GateSettings
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.results import (
    GATE_FILE,
    GateReport,
    Progress,
    Role,
)
from slatewise.data_contracts.trajectories import Split


@torch.no_grad()
def run_gate(
    trajectories: Path,
    simulators: dict[Role, Path],
    bundles: dict[str, Path],
    champion: Path | None,
    settings: GateSettings,
    *,
    seed: int,
    out: Path,
    progress: Progress | None = None,
) -> GateReport:
    log = Log(trajectories, prepare("cpu", seed, "gate"))
    if not len(log.pages_of(Split.GATE)):
        raise InputError(
            f"Too little data: none of the log's {len(log.data.user_split)} users is held out for the gate. "
            "Add logs until there are at least 200 users."
        )
    panel = Panel(log, simulators, settings, seed)
    assess = by_ranking if log.space.log.positives_only else by_return
    incumbent = Bundle(champion) if champion else None
    report = assess(panel, Bundles(bundles), incumbent, progress or (lambda done, total: None))
    (out / GATE_FILE).write_text(report.model_dump_json(), encoding="utf-8")
    return report
