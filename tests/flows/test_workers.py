import errno
import os
import time
from functools import partial

import pytest

from slatewise.data_contracts.errors import InputError
from slatewise.flows.failures import is_transient
from slatewise.flows.workers import StoppedError, WorkerLostError, Workers


def test_a_dying_process_harms_no_other_job_and_is_replaced():
    with Workers(2) as workers:
        bystander = workers.submit(partial(time.sleep, 0.5))
        with pytest.raises(WorkerLostError):
            workers.submit(partial(os._exit, 9)).result()
        assert workers.submit(os.getpid).result() != os.getpid()
        assert bystander.result() is None


def test_stopping_ends_running_jobs_at_once():
    with Workers(1) as workers:
        running = workers.submit(partial(time.sleep, 600))
        workers.stop()
        with pytest.raises(StoppedError):
            running.result(timeout=30)


def test_only_transient_failures_are_worth_a_retry():
    assert all(map(is_transient, [WorkerLostError(), ConnectionResetError(), OSError(errno.ESTALE, "stale")]))
    assert not any(
        map(is_transient, [InputError(), ValueError(), StoppedError(), OSError(errno.ENOSPC, "full")])
    )
