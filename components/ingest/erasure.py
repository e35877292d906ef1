"""Erasing a user from the working folder, for good."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from slatewise.components.workdir import lock, write_atomic
from slatewise.sql.engine import literal, open_engine

ERASED_FILE = "erased.json"
DATABASE_FILE = "slatewise.duckdb"


def erased_digests(workdir: Path) -> list[str]:
    """SHA-256 digests of the ids that ingest must leave out. The ids themselves are not kept."""
    path = workdir / ERASED_FILE
    return list(json.loads(path.read_bytes())["sha256"]) if path.exists() else []


def erase_user(user_id: str, workdir: Path) -> int:
    """Delete the user's rows and every stage built from them, and return how many the newest ingest held.

    Later ingests leave the user out, although the source logs may still have them.
    """
    user_id = user_id.strip()
    with lock(workdir, "ingest"):
        rows = _count_rows(user_id, workdir)
        digests = sorted({*erased_digests(workdir), hashlib.sha256(user_id.encode()).hexdigest()})
        write_atomic(workdir / ERASED_FILE, json.dumps({"format_version": 1, "sha256": digests}))
        (workdir / DATABASE_FILE).unlink(missing_ok=True)
        if (workdir / "stages").exists():
            shutil.rmtree(workdir / "stages")
        _erase_served(user_id, workdir / "served")
    return rows


def _count_rows(user_id: str, workdir: Path) -> int:
    """Not through the database, which a connected user locks and whose views break when the folder moves."""
    tables = [path for path in workdir.glob("stages/ingest/*/events") if not path.parent.suffix]
    if not tables:
        return 0
    parts = list(max(tables, key=lambda path: path.stat().st_mtime).glob("*.parquet"))
    rows = f"read_parquet({literal(parts)}, hive_partitioning = false)"
    with open_engine() as engine:
        return int(engine.execute(f"SELECT count(*) FROM {rows} WHERE user_id = {literal(user_id)}")[0][0])


def _erase_served(user_id: str, folder: Path) -> None:
    """Blank the user's lines in place: a server that is appending to the file loses nothing."""
    requests = set()
    for kind in ("impressions", "feedback"):
        for path in folder.glob(f"{kind}-*.jsonl"):
            with path.open("rb") as reader, path.open("r+b") as writer:
                for line in reader:
                    row = _parse(line)
                    if (row.get("user_id") or row.get("session_id")) == user_id:
                        requests.add(row["request_id"])
                    if row.get("request_id") in requests or (not row and user_id.encode() in line):
                        writer.seek(reader.tell() - len(line))
                        writer.write(b" " * len(line.rstrip(b"\n")))


def _parse(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except ValueError:
        return {}
