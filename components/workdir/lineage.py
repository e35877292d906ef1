"""What a run starts from. It is fixed by the first run on a version of the data, so that reruns repeat it."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from slatewise.components.workdir.files import write_atomic
from slatewise.components.workdir.store import Stage
from slatewise.data_contracts.base import Schema

LATEST = "latest"


def today() -> date:
    return datetime.now(UTC).date()


class Ancestor(Schema):
    key: str
    recipe: str  # a hash of all but the data: only the same recipe can continue from it


class Origins(Schema):
    format_version: Literal[1] = 1
    day: date = Field(default_factory=today)  # of the first run
    ancestors: dict[str, Ancestor] = {}  # by stage name
    incumbents: dict[str, str | None] = {}  # a hash of the gate's other inputs -> the champion that it faced


def read_origins(workdir: Path, name: str) -> Origins | None:
    path = workdir / "lineage" / f"{name}.json"
    return Origins.model_validate_json(path.read_bytes()) if path.exists() else None


class Lineage:
    """`lineage/latest.json` names each stage's last result; `lineage/<data version>.json` is an earlier copy.

    Use it under the run lock.
    """

    def __init__(self, workdir: Path, data_version: str) -> None:
        self._workdir = workdir
        self._data_version = data_version
        self._recipes: dict[Stage, str] = {}
        self._latest = read_origins(workdir, LATEST) or Origins()
        self.origins = read_origins(workdir, data_version) or Origins(ancestors=self._latest.ancestors)
        self._write(data_version, self.origins)

    def parent(self, name: str, recipe: str) -> Stage | None:
        """The same stage in the last run on earlier data, unless its code or settings have changed since."""
        ancestor = self.origins.ancestors.get(name)
        parent = Stage(self._workdir, name, ancestor.key) if ancestor and ancestor.recipe == recipe else None
        return parent if parent and parent.done else None

    def predecessor(self, name: str) -> Stage | None:
        """The stage's last result on earlier data or on an earlier day."""
        ancestor = (self.origins if self.origins.day == today() else self._latest).ancestors.get(name)
        return Stage(self._workdir, name, ancestor.key) if ancestor else None

    def offer(self, stage: Stage, recipe: str) -> None:
        """Let runs on later data continue from `stage`, if it is done by the time of `save`."""
        self._recipes[stage] = recipe

    def save(self) -> None:
        finished = {
            stage.name: Ancestor(key=stage.key, recipe=recipe)
            for stage, recipe in self._recipes.items()
            if stage.done
        }
        self._write(LATEST, Origins(ancestors=self._latest.ancestors | finished))

    def record_incumbent(self, contest: str, champion: str | None) -> None:
        incumbents = self.origins.incumbents | {contest: champion}
        self.origins = self.origins.model_copy(update={"incumbents": incumbents})
        self._write(self._data_version, self.origins)

    def _write(self, name: str, origins: Origins) -> None:
        write_atomic(self._workdir / "lineage" / f"{name}.json", origins.model_dump_json())
