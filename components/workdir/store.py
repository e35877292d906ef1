"""The stage store: `stages/<name>/<key>/` exists only once its work is complete."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from slatewise.components.workdir.files import commit_folder, lock
from slatewise.components.workdir.keys import stage_key


@dataclass(frozen=True)
class Stage:
    """One result, finished or not."""

    workdir: Path
    name: str
    key: str

    @property
    def path(self) -> Path:
        return self.workdir / "stages" / self.name / self.key

    @property
    def partial(self) -> Path:
        return self.path.with_suffix(".partial")

    @property
    def done(self) -> bool:
        return self.path.is_dir()

    def build(self, work: Callable[[Path], object], *, resume: bool = False) -> Path:
        """Run `work(out)` in the partial folder unless the stage is done, and return the finished folder.

        `out` is empty, or with `resume` holds whatever an interrupted attempt left there.
        """
        if not self.done:
            with lock(self.workdir, f"stage-{self.name}"):
                if not self.done:
                    if not resume:
                        shutil.rmtree(self.partial, ignore_errors=True)
                    self.partial.mkdir(parents=True, exist_ok=True)
                    work(self.partial)
                    commit_folder(self.partial, self.path)
        return self.path


@dataclass(frozen=True)
class StageStore:
    workdir: Path

    def stage(self, name: str, *parts: object) -> Stage:
        """The stage whose result follows from `parts`: upstream keys, settings and `code_digest`s."""
        return Stage(self.workdir.absolute(), name, stage_key(name, *parts))
