"""The Prefect flows: the pipeline with a task per stage, and the rollback."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run

from slatewise.components.registry import Registry
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.summary import Summary
from slatewise.flows import jobs, ui
from slatewise.flows.failures import is_transient, redacting, restoring
from slatewise.flows.jobs import Job, Plan, Training
from slatewise.flows.pipeline import InvalidDataError, Run
from slatewise.flows.project import Order
from slatewise.flows.release import deliver_champion
from slatewise.flows.remote import train_remotely
from slatewise.flows.runner import PooledRunner, Watcher
from slatewise.flows.server import await_records, prefect_server
from slatewise.flows.workers import StoppedError, Workers

T = TypeVar("T")
FLOW_NAME = "slatewise"
RETRY_SECONDS = [1.0, 10.0]


@flow(name=FLOW_NAME, persist_result=False)
def run_flow(config: str, workdir: str, name: str = "default") -> Summary:
    """Turn the logs that `config` names into a gated policy in `workdir`. `name` labels the events."""
    try:
        order = Order.read(config, Path(workdir))
    except InputError as error:
        ui.emit("failed", name, reason=str(error))
        raise
    with Workers(order.config.orchestration.processes) as workers:
        return _execute(order, FlowRunner(order, workers, Watcher()))


@flow(name="slatewise-rollback", persist_result=False)
def rollback_flow(workdir: str, name: str = "default") -> str | None:
    """Return to the previous champion, and pause promotion until `slatewise promote`."""
    status = Registry(workdir).rollback()
    ui.emit("rolled-back", name, version=status.withdrawn[-1], champion=status.champion)
    _as_task("deliver", partial(deliver_champion, Path(workdir)))
    return status.champion


def run_here(order: Order, workers: Workers, planning: Callable[[], Plan], watcher: Watcher) -> Summary:
    """Run the flow in this process. `planning` has the time that a temporary server takes to start."""
    runner = FlowRunner(order, workers, watcher)
    with prefect_server() as server:
        plan = planning()

        @flow(name=FLOW_NAME, persist_result=False)
        def run(config: str, workdir: str) -> Summary:
            return _execute(order, runner, plan)

        if server:
            server.wait()
        try:
            with restoring():
                return run(order.source, str(order.workdir))
        finally:
            if server and runner.flow_run_id:
                await_records(runner.flow_run_id, runner.tasks)


@redacting()
def _execute(order: Order, runner: "FlowRunner", plan: Plan | None = None) -> Summary:
    runner.flow_run_id = flow_run.get_id()
    run = Run(order, runner)
    try:
        return run.execute(plan or runner.call(partial(jobs.plan_agents, order.config)))
    except Exception as error:
        kind = "data-invalid" if isinstance(error, InvalidDataError) else "failed"
        ui.emit(kind, order.name, run_id=run.ledger.summary.run_id, reason=str(error).partition("\n")[0])
        raise
    finally:
        ui.announce(run.ledger.summary, order.name)


class FlowRunner(PooledRunner):
    """Each step is a Prefect task. With a training pool, each agent's task waits on a flow run there."""

    def __init__(self, order: Order, workers: Workers, watcher: Watcher) -> None:
        super().__init__(workers, ui.PrefectWatcher(watcher))
        self.flow_run_id: str | None = None
        self.tasks: list[str] = []
        self._order = order

    def task(self, stage: str, step: Callable[[], T]) -> T:
        self.tasks.append(stage)
        return _as_task(stage, step)

    def build(self, job: Job) -> float:
        settings = self._order.config.orchestration
        if not (settings.training_pool and isinstance(job.work, Training)):
            return super().build(job)

        def tick() -> None:
            if self.workers.stopped:
                raise StoppedError
            self.relay_progress(job)

        return train_remotely(job.stage, job.work, self._order.name, settings.lost_after_seconds, tick)


def _as_task(name: str, step: Callable[[], T]) -> T:
    @task(
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,  # the stage store decides what is reused
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_worth_retrying,
    )
    def run() -> T:
        with redacting():
            return step()

    with restoring():
        return run()


def _worth_retrying(task: object, task_run: object, state: State[Any]) -> bool:
    return isinstance(state.data, BaseException) and is_transient(state.data)
