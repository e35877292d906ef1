"""Training one agent as its own flow run, on any machine that shares the working folder."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

from prefect import flow
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

from slatewise.components.workdir import Stage, code_digest
from slatewise.data_contracts.errors import InputError
from slatewise.flows.jobs import Job, Training
from slatewise.flows.server import connection
from slatewise.flows.workers import WorkerLostError

TRAINING_FLOW = "slatewise-train"
AGENTS_MODULE = "slatewise.components.agents"
PULSE_SECONDS = 1.0
START_SECONDS = 1800  # from a worker's taking the run to its start, which may include pulling an image


@flow(name=TRAINING_FLOW, persist_result=False)
def train_flow(stage: Stage, training: Training, code: str) -> None:
    """Train one agent for a run of the `slatewise` flow, which starts it."""
    if code != code_digest(AGENTS_MODULE):
        raise InputError(
            "This worker has another release of Slatewise. Install the same one on every machine."
        )
    if not training.trajectories.is_dir():
        raise InputError(f"This worker cannot see {stage.workdir}. Mount it at that path on every machine.")
    done = threading.Event()

    def beat() -> None:
        while not done.is_set():
            with suppress(OSError):
                _pulse_file(stage).write_text(uuid.uuid4().hex)
            done.wait(PULSE_SECONDS)
        _pulse_file(stage).unlink(missing_ok=True)

    heart = threading.Thread(target=beat)
    heart.start()
    try:
        Job(stage, training, resume=True)()
    finally:
        done.set()
        heart.join()


def train_remotely(
    stage: Stage, training: Training, name: str, lost_after: float, tick: Callable[[], None]
) -> float:
    """Start the flow run, call `tick` until it ends, and return its seconds.

    Prefect would wait for ever on a killed worker, so the trainer shows a pulse in the working folder.
    """
    stage.path.parent.mkdir(parents=True, exist_ok=True)
    parameters = {"stage": stage, "training": training, "code": code_digest(AGENTS_MODULE)}
    try:
        started = run_deployment(
            f"{TRAINING_FLOW}/{name}",
            parameters=parameters,
            flow_run_name=stage.name,
            timeout=0,
            as_subflow=False,
        )
    except ObjectNotFound:
        raise InputError(
            "orchestration.training_pool needs its deployment. Run `slatewise deploy`."
        ) from None
    run = cast(FlowRun, started)
    sign, seen = None, time.monotonic()
    with connection() as client:
        try:
            while run.state and not run.state.is_final():
                tick()
                time.sleep(PULSE_SECONDS)
                run = client.read_flow_run(run.id)
                if (latest := (run.state_type, _read_pulse(stage))) != sign:
                    sign, seen = latest, time.monotonic()
                patience = lost_after if run.state and run.state.is_running() else START_SECONDS
                if run.state and not run.state.is_scheduled() and time.monotonic() - seen > patience:
                    run.state = Crashed(message=f"Its worker was silent for {patience:.0f} seconds.")
                    client.set_flow_run_state(run.id, run.state, force=True)
        except BaseException:
            client.set_flow_run_state(run.id, Cancelled(message="The run that needed it ended."), force=True)
            raise
    if stage.done:
        return run.total_run_time.total_seconds()
    assert run.state
    raise (WorkerLostError if run.state.is_crashed() else RuntimeError)(run.state.message)


def _pulse_file(stage: Stage) -> Path:
    return stage.path.with_suffix(".pulse")


def _read_pulse(stage: Stage) -> str | None:
    try:
        return _pulse_file(stage).read_text()
    except OSError:
        return None
