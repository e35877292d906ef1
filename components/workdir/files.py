"""Writes that a crash cannot tear, and locks that a crash releases."""

import os
import uuid
from pathlib import Path

from filelock import BaseFileLock, FileLock


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step: a reader sees the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def commit_folder(draft: Path, folder: Path) -> None:
    """Rename `draft` to `folder` once its files are on disk, so a power cut cannot leave them empty."""
    for path in draft.rglob("*"):
        if path.is_file():
            _flush(path)
    draft.rename(folder)


def lock(workdir: Path, name: str) -> BaseFileLock:
    """A lock between processes, for use in `with`. It ends with its holder, however that dies."""
    folder = workdir / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / f"{name}.lock")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
