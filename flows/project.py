"""What a run is asked to do, and what the working folder remembers of it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from slatewise.components.workdir import write_atomic
from slatewise.data_contracts.base import Schema
from slatewise.data_contracts.config import Config
from slatewise.data_contracts.config.operations import ReleaseSettings
from slatewise.data_contracts.errors import InputError
from slatewise.flows import STAGES

PROJECT_FILE = "project.json"


@dataclass(frozen=True)
class Order:
    config: Config
    workdir: Path  # absolute
    until: str | None = None
    source: str = ""  # the config's path, or a bare log's
    notes: list[str] = field(default_factory=list)  # what was assumed about a bare log

    @classmethod
    def read(cls, source: str, workdir: Path, until: str | None = None) -> Self:
        from slatewise.components.ingest import resolve_config

        config, notes = resolve_config(source)
        return cls(
            config,
            workdir.absolute(),
            until,
            source if "://" in source else str(Path(source).absolute()),
            notes,
        )

    @property
    def stages(self) -> tuple[str, ...]:
        if self.until not in (None, *STAGES):
            raise InputError(f"There is no stage {self.until!r}. The stages are {', '.join(STAGES)}.")
        return STAGES[: STAGES.index(self.until) + 1] if self.until else STAGES

    @property
    def name(self) -> str:
        """Of the deployments, and of the resource that events are about."""
        folder = "-".join(re.findall(r"[A-Za-z0-9]+", Path(self.source).parent.name))
        return self.config.orchestration.name or folder or "default"

    def remember(self) -> None:
        project = Project(source=self.source, release=self.config.release)
        write_atomic(self.workdir / PROJECT_FILE, project.model_dump_json(indent=1))


class Project(Schema):
    """The last order, for the commands that take only a working folder."""

    format_version: Literal[1] = 1
    source: str = ""
    release: ReleaseSettings = ReleaseSettings()

    @classmethod
    def load(cls, workdir: Path) -> Self:
        path = workdir / PROJECT_FILE
        return cls.model_validate_json(path.read_bytes()) if path.is_file() else cls()
