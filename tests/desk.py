"""A folder in which a test writes logs and runs the data stages on them."""

import csv
import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from slatewise.components.ingest import ingest
from slatewise.components.trajectories import build_trajectories
from slatewise.data_contracts.config.load import parse_config
from slatewise.data_contracts.trajectories import Trajectories

HEADER = "user_id,item_id,timestamp,feedback\n"
START = 1_767_225_600  # 2026-01-01, in epoch seconds
HOUR, DAY = 3600, 86400
SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_real_logs = pytest.mark.skipif(not SHARED.is_dir(), reason="the public logs are not downloaded")


def row(user, item, seconds, feedback="skip", **more):
    return {"user_id": user, "item_id": item, "timestamp": START + seconds, "feedback": feedback, **more}


@contextmanager
def connected_user(database):
    """Another process that holds the database open, as DuckDB's shell does."""
    script = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", script, database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        user.stdout.readline()
        yield


class Desk:
    def __init__(self, folder):
        self.folder = folder
        self.workdir = folder / "work"

    def write(self, name, content):
        """Write text, bytes, or a list of rows in the format that the name implies."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".jsonl":
            path.write_text("".join(json.dumps(record) + "\n" for record in content))
        else:
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, list({name: 0 for record in content for name in record}))
                writer.writeheader()
                writer.writerows(content)
        return path

    def ingest(self, path="logs", logs=None, **sections):
        self.config = parse_config(
            {"logs": {"path": path, **(logs or {})}, **sections}, self.folder, "config"
        )
        self.ingested = ingest(self.config, self.workdir)
        return self.ingested

    def read(self, content, columns="*", name="log.csv", logs=None, **sections):
        """Ingest one file, and return those columns of its accepted rows."""
        self.ingest(str(self.write(name, content)), logs, **sections)
        return self.select(columns)

    def select(self, columns="*"):
        """`t` is the time in seconds from START."""
        events = f"(SELECT *, epoch(timestamp) - {START} AS t FROM '{self.ingested.events}')"
        return duckdb.sql(f"SELECT {columns} FROM {events} ORDER BY ALL").fetchall()

    def trajectories(self, rows=None, logs=None, **sections):
        if rows is not None:
            self.ingest(str(self.write("log.csv", rows)), logs, **sections)
        out = Path(tempfile.mkdtemp(dir=self.folder))
        build_trajectories(self.ingested, self.config, out)
        return Trajectories.load(out)
