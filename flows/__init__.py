"""Prefect flows and the command line: wiring only."""

from pathlib import Path

import slatewise.components  # noqa: F401  (turns usage reporting off before Prefect is imported)

DEFAULT_WORKDIR = Path("artifacts")
STAGES = ("ingest", "validate", "trajectories", "simulator", "train", "export", "gate", "publish")
