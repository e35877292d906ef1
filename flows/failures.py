"""Which failures to retry, which end the whole run, and how much of one Prefect may store."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from slatewise.data_contracts.errors import InputError
from slatewise.flows.workers import WorkerLostError

TRANSIENT_ERRNOS = (errno.EAGAIN, errno.EIO, errno.ESTALE, errno.EHOSTUNREACH, errno.ENETUNREACH)
FULL_BYTES = 1 << 20
SAMPLE_INDENT = "    "


def is_transient(error: BaseException) -> bool:
    """A lost process, connection or network disk may come back. Bad data or a bug would only fail again."""
    return isinstance(error, WorkerLostError | ConnectionError | TimeoutError) or (
        isinstance(error, OSError) and error.errno in TRANSIENT_ERRNOS
    )


def is_disk_full(error: BaseException, workdir: Path) -> bool:
    """Libraries wrap this error in types of their own, so look at its words and at the disk."""
    if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        return True
    return workdir.is_dir() and shutil.disk_usage(workdir).free < FULL_BYTES


class RedactedError(InputError):
    """Bad input, told without the indented lines in which validation quotes rows."""

    original: InputError


@contextmanager
def redacting() -> Iterator[None]:
    """For what runs inside a task or flow: Prefect keeps its errors where `slatewise erase` cannot reach."""
    try:
        yield
    except InputError as error:
        lines = str(error).split("\n")
        kept = [line for line in lines if not line.startswith(SAMPLE_INDENT)]
        if kept == lines:
            raise
        redacted = RedactedError("\n".join(kept))
        redacted.original = error
        raise redacted from None


@contextmanager
def restoring() -> Iterator[None]:
    """For what calls that task or flow."""
    try:
        yield
    except RedactedError as error:
        raise error.original from None
