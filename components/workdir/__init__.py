"""The working folder: content-addressed stages, atomic writes and locks."""

from slatewise.components.workdir.files import lock, write_atomic
from slatewise.components.workdir.keys import code_digest, file_digest, stage_key
from slatewise.components.workdir.store import Stage, StageStore

__all__ = ["Stage", "StageStore", "code_digest", "file_digest", "lock", "stage_key", "write_atomic"]
