"""Child processes that end with their parent, and a pool of them for the stages."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import get_context, resource_tracker
from multiprocessing.connection import Connection
from queue import LifoQueue
from typing import Self, TypeVar

T = TypeVar("T")
SPAWN = get_context("spawn")  # a fork would copy the locks of Prefect's threads


class WorkerLostError(Exception):
    """The process or machine that ran a stage is gone. Another can resume from the checkpoint."""


class StoppedError(Exception):
    """The run was stopped before this stage finished."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def follow_parent(lifeline: Connection) -> None:
    """End this child when the parent closes the lifeline or dies. Leave it Ctrl-C and standard output."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    gc.set_threshold(100_000)  # imports make millions of objects and no garbage
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def deaf_children() -> Iterator[None]:
    """A child started here does not hear Ctrl-C, even while it is still importing."""
    if sys.platform == "win32":
        yield
        return
    _start_tracker()  # starting it later would lift the mask
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


@cache
def _start_tracker() -> None:
    """It frees the semaphores of children that end at once, as ours do. That needs no warning."""
    sys.warnoptions.append("ignore:resource_tracker")
    try:
        resource_tracker.ensure_running()
    finally:
        sys.warnoptions.pop()


class Workers:
    """One executor per process, so that a stage which takes its process down harms no other stage."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size or usable_cores()
        self._lifeline, self._anchor = SPAWN.Pipe(duplex=False)
        self._idle: LifoQueue[ProcessPoolExecutor | None] = LifoQueue()  # warm processes are used first
        for _ in range(self.size):
            self._idle.put(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        for _slot in range(self.size):
            if executor := self._idle.get():
                executor.shutdown()

    @property
    def stopped(self) -> bool:
        return self._anchor.closed

    def stop(self) -> None:
        """End every process at once. Stages lose only the work since their last checkpoint."""
        self._anchor.close()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Wait for a free process and start `job` in it."""
        executor = self._idle.get()
        try:
            if self.stopped:
                raise StoppedError
            with deaf_children():
                executor = executor or ProcessPoolExecutor(1, SPAWN, follow_parent, (self._lifeline,))
                running = executor.submit(job)
        except BrokenProcessPool:  # it died while idle
            self._idle.put(None)
            return self.submit(job)
        except BaseException:
            self._idle.put(executor)
            raise
        result: Future[T] = Future()

        def finish(_: Future[T]) -> None:
            error = running.exception()
            lost = isinstance(error, BrokenProcessPool)
            self._idle.put(None if lost else executor)
            if lost:
                message = "its process was killed, perhaps for lack of memory"
                result.set_exception(StoppedError() if self.stopped else WorkerLostError(message))
            elif error:
                result.set_exception(error)
            else:
                result.set_result(running.result())

        running.add_done_callback(finish)
        return result
