"""Impressions and feedback, appended as JSON Lines in the standard log columns."""

import os
import secrets
import threading
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic_core import to_json

from slatewise.components.serving.feeds import now_ms
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.log import LOG_COLUMNS, SKIP
from slatewise.data_contracts.request import Feedback, Receipt

_EPOCH = datetime.fromtimestamp(0, UTC)


class Journal:
    """Each process writes its own files, new ones every hour, so replicas can share a folder."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep logs in {folder}: {error.strerror}.") from error
        self.folder = folder
        self._writer = secrets.token_hex(4)
        self._lock = threading.Lock()
        self._unsynced: set[str] = set()
        self._sync_lock = threading.Lock()

    def record_page(self, receipt: Receipt) -> None:
        """One skip for each slot, which feedback may later replace."""
        context = {
            name: value for name, value in receipt["context"].items() if name.lower() not in LOG_COLUMNS
        }
        page = context | {
            "request_id": receipt["request_id"],
            "user_id": receipt["user_id"],
            "session_id": receipt["session_id"],
            "timestamp": _iso(receipt["timestamp"]),
            "scenario": receipt["scenario"],
            "policy_version": receipt["policy_version"],
            "feedback": SKIP,
        }
        slots = enumerate(receipt["slots"])
        self._append("impressions", ({**page, "position": position, **slot} for position, slot in slots))

    def record_feedback(self, feedback: Feedback) -> None:
        timestamp = _iso(feedback.get("timestamp") or now_ms())
        self._append("feedback", [{"value": None, "revenue": None, **feedback, "timestamp": timestamp}])

    def sync(self) -> None:
        """Wait until all that was recorded is on disk. Callers that queue here share one flush."""
        with self._sync_lock:
            with self._lock:
                paths, self._unsynced = self._unsynced, set()
            try:
                for path in filter(os.path.exists, paths):
                    with open(path, "ab") as file:  # noqa: PTH123
                        os.fsync(file.fileno())
            except OSError:
                with self._lock:
                    self._unsynced |= paths
                raise

    def _append(self, kind: str, events: Iterable[Mapping[str, object]]) -> None:
        lines = b"".join([to_json(event, inf_nan_mode="null") + b"\n" for event in events])
        if not lines:
            return
        path = f"{self.folder}/{kind}-{time.strftime('%Y%m%dT%H', time.gmtime())}-{self._writer}.jsonl"
        # Opened afresh each time, so files may be moved or rewritten while the server runs.
        with self._lock, open(path, "ab", buffering=0) as file:  # noqa: PTH123
            written = file.write(lines)
            if written < len(lines):  # half a line would spoil the next one
                file.truncate(file.tell() - written)
                raise OSError(f"The disk under {self.folder} is full.")
            self._unsynced.add(path)


def _iso(epoch_ms: int) -> str:
    return (_EPOCH + timedelta(milliseconds=epoch_ms)).isoformat(timespec="milliseconds")[:-6] + "Z"
