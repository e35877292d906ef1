"""Where the pipeline's steps run: one after another in this process, or side by side in workers."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import TypeVar

from slatewise.flows.jobs import Job
from slatewise.flows.workers import Workers

T = TypeVar("T")
POLL_SECONDS = 0.5


class Watcher:
    """Hears how a run is going. This one tells nobody."""

    def say(self, message: str) -> None: ...

    def started(self, stage: str) -> None: ...

    def advanced(self, stage: str, done: int, total: int) -> None: ...

    def ended(self, stage: str, outcome: str) -> None: ...


class Runner:
    """Runs everything in the calling thread."""

    def __init__(self, watcher: Watcher | None = None) -> None:
        self.watcher = watcher or Watcher()

    def branch(self, steps: Callable[[], T]) -> Future[T]:
        """Start steps that need not hold up the caller."""
        future: Future[T] = Future()
        _settle(future, steps, Exception)
        return future

    def task(self, stage: str, step: Callable[[], T]) -> T:
        """Run one stage's step as the unit that an orchestrator records and retries."""
        return step()

    def call(self, work: Callable[[], T]) -> T:
        """Do heavy work, which must be picklable."""
        return work()

    def build(self, job: Job) -> float:
        return job()

    def abandon(self) -> None:
        """Stop every branch, and return once none can write any more."""


class PooledRunner(Runner):
    """Branches are threads, which only wait; the work is done in processes."""

    def __init__(self, workers: Workers, watcher: Watcher | None = None) -> None:
        super().__init__(watcher)
        self.workers = workers
        self._threads: list[threading.Thread] = []

    def branch(self, steps: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        thread = threading.Thread(target=copy_context().run, args=(_settle, future, steps, BaseException))
        self._threads.append(thread)
        thread.start()
        return future

    def call(self, work: Callable[[], T]) -> T:
        return self.workers.submit(work).result()

    def build(self, job: Job) -> float:
        running = self.workers.submit(job)
        while not wait([running], POLL_SECONDS).done:
            self.relay_progress(job)
        return running.result()

    def relay_progress(self, job: Job) -> None:
        if progress := job.progress():
            self.watcher.advanced(job.stage.name, *progress)

    def abandon(self) -> None:
        self.workers.stop()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()


def _settle(future: Future[T], steps: Callable[[], T], caught: type[BaseException]) -> None:
    try:
        future.set_result(steps())
    except caught as error:
        future.set_exception(error)
