"""The simulator stage."""

from pathlib import Path

import numpy as np

from slatewise.components.model import metrics
from slatewise.components.model.batches import Batches
from slatewise.components.model.fit import Fit
from slatewise.components.model.log import Log
from slatewise.components.model.prediction import predict
from slatewise.components.model.runtime import prepare
from slatewise.components.model.store import save_model
from slatewise.components.model.tempering import temper
from slatewise.components.simulator.accuracy import head_reports
from slatewise.components.simulator.usersim import Adversary
from slatewise.data_contracts.config.learning import Device, SimulatorSettings
from slatewise.data_contracts.results import SIMULATOR_FILE, Progress, Role, SimulatorReport

CATCH_UP = 0.2  # of the steps, taken again with the newest rows included


def _report(fit: Fit, newest: Batches) -> SimulatorReport:
    _, probs, rewarded, _ = predict(fit.model, newest)
    return SimulatorReport(
        auc=metrics.auc(probs, rewarded),
        log_loss=float(metrics.log_losses(probs, rewarded).mean()),
        calibration_error=metrics.calibration_error(probs, rewarded),
        calibration=metrics.calibration(probs, rewarded),
        curve=fit.curve,
        device=str(fit.log.device),
    )


def train_simulator(
    trajectories: Path,
    role: Role,
    settings: SimulatorSettings,
    *,
    seed: int,
    device: Device,
    out: Path,
    parent: Path | None = None,
    progress: Progress | None = None,
) -> None:
    """Fit one simulator. The `train` one is measured on the newest tenth of the rows before it sees them."""
    log = Log(trajectories, prepare(device, seed, role))
    times, everything = log.data.page_time, np.ones_like(log.shown)
    if role != "train":
        fit = Fit(log, parent, Adversary(log.device))
        fit.run(everything, settings.steps, progress)
        temper(fit.model, log)
    else:
        cut = np.quantile(np.repeat(times, np.diff(log.target_offsets)), 0.9, method="higher")
        fit = Fit(log, parent, Adversary(log.device))
        fit.run(times < cut, settings.steps, progress)
        report = _report(fit, Batches(log, log.shown & (times >= cut)))
        if fit.step:
            fit.catch_up(int(CATCH_UP * fit.step) + 1, newest=times >= cut)
        else:  # nearly all rows share one instant, so none came before the newest
            fit.run(everything, settings.steps, progress)
        temper(fit.model, log)
        report = report.model_copy(update={"heads": head_reports(fit.model, log)})
        (out / SIMULATOR_FILE).write_text(report.model_dump_json(), encoding="utf-8")
    save_model(fit.model, out)
