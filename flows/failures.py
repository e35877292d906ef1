"""Which failures to retry, and which end the whole run."""

import errno
import os
import shutil
from pathlib import Path

from slatewise.flows.workers import WorkerLostError

TRANSIENT_ERRNOS = (errno.EAGAIN, errno.EIO, errno.ESTALE, errno.EHOSTUNREACH, errno.ENETUNREACH)
FULL_BYTES = 1 << 20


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
