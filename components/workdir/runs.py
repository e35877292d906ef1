"""The folders of runs, and the removal of old ones. The registry is never touched."""

import shutil
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from slatewise.components.workdir.lineage import LATEST, read_origins
from slatewise.data_contracts.summary import SUMMARY_FILE, Summary

RUN_LOCK = "run"
RUN_STAGES = ("ingest", "validate", "trajectories", "simulator.*", "train.*", "export.*", "gate")


def new_run_id() -> str:
    """Ids sort by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S-%f}"


def run_folder(workdir: Path, run_id: str) -> Path:
    return workdir / "runs" / run_id


def latest_runs(workdir: Path, count: int) -> list[Summary]:
    """Summaries, newest first."""
    paths = sorted(workdir.glob(f"runs/*/{SUMMARY_FILE}"), reverse=True)
    return [Summary.model_validate_json(path.read_bytes()) for path in paths[:count]]


def prune(workdir: Path, keep: int, spare: Iterable[str] = ()) -> None:
    """Remove all but the latest `keep` runs, their stages, their warm starts and the stage keys in `spare`.

    Call it under the run lock.
    """
    runs = latest_runs(workdir, keep)
    versions = {LATEST, *(run.data_version for run in runs if run.data_version)} if keep else set()
    keys = {folder.stem for run in runs for folder in run.stages.values()} | set(spare)
    for version in versions:
        if origins := read_origins(workdir, version):
            keys |= {ancestor.key for ancestor in origins.ancestors.values()}
    _remove_except(workdir, ["runs/*"], {run.run_id for run in runs})
    _remove_except(workdir, ["lineage/*"], versions)
    _remove_except(workdir, [f"stages/{name}/*" for name in RUN_STAGES], keys)


def _remove_except(workdir: Path, patterns: Iterable[str], stems: set[str]) -> None:
    for path in [path for pattern in patterns for path in workdir.glob(pattern) if path.stem not in stems]:
        if path.is_dir():
            # Renamed first: a half-removed stage must not look finished.
            shutil.rmtree(path.rename(path.with_name(f"{uuid.uuid4().hex}.removed")))
        else:
            path.unlink()
