"""Published bundles, and which of them serves."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from slatewise.components.registry.bundles import read_bundle
from slatewise.components.registry.canary import CanaryReview, judge_canary
from slatewise.components.registry.state import Canary, Release, Status
from slatewise.components.workdir.files import commit_folder, lock, write_atomic
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.results import GateReport, ObservedReturn

Outcome = Literal["promoted", "canary", "waiting", "unchanged"]


class Registry:
    """`registry/versions/<version>/` holds copies of bundles, and `registry/status.json` points at them.

    Readers take no lock. Writers take one that runs do not hold, so a rollback works during a run.
    """

    def __init__(self, workdir: Path | str) -> None:
        self.workdir = Path(workdir).absolute()
        self.status_file = self.workdir / "registry" / "status.json"

    def status(self) -> Status:
        try:
            return Status.model_validate_json(self.status_file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return Status()
        except ValidationError as error:
            raise InputError(
                f"{self.status_file} is damaged, or from another release of Slatewise: "
                f"{error.errors()[0]['msg']}. Restore it from a backup."
            ) from error

    def bundle(self, version: str) -> Path:
        return self.workdir / "registry" / "versions" / version

    def champion(self) -> Path | None:
        """The champion's bundle."""
        version = self.status().champion
        return self.bundle(version) if version else None

    def require_champion(self) -> Path:
        if champion := self.champion():
            return champion
        raise InputError(
            f"{self.workdir} has no champion: no run has promoted a policy there. "
            "Check the working folder, or run `slatewise run` first."
        )

    def publish(
        self, bundle: Path, gate: GateReport, *, run_id: str, manual: bool = False, canary: float = 0.0
    ) -> Outcome:
        """Release the bundle that won `gate`. Doing so again changes nothing, and undoes no rollback.

        It waits for `promote` with `manual`, after a rollback, and while another canary is undecided.
        """
        manifest, _ = read_bundle(bundle)
        version = manifest.version
        with lock(self.workdir, "registry"):
            status = self.status()
            if version in status.releases:
                # Only a fresh win over today's champion brings a former one back.
                settled = [*status.live, *status.withdrawn]
                if version in settled or (version != status.pending and gate.incumbent != status.champion):
                    return "unchanged"
            else:
                self._store(bundle, version)
                release = Release(
                    version=version,
                    run_id=run_id,
                    published_at=datetime.now(UTC),
                    feedback=list(manifest.rewards),
                    incumbent=gate.incumbent,
                    unit=gate.unit,
                    assessment=next(entry for entry in gate.candidates if entry.version == version),
                )
                status = status.model_copy(update={"releases": {**status.releases, version: release}})
            if manual or status.paused or status.canary:
                self._save(status, pending=version)
                return "waiting"
            return "canary" if self._release(status, version, canary).canary else "promoted"

    def promote(self, version: str | None = None, *, canary: float = 0.0) -> Status:
        """Make a published version the champion (or the canary), and end the pause after a rollback.

        The default is the version that is waiting, otherwise the canary; with neither, only the pause ends.
        """
        with lock(self.workdir, "registry"):
            status = self.status()
            version = (
                version or status.pending or (status.canary.version if status.canary else status.champion)
            )
            if version is None or version not in status.releases:
                raise InputError(
                    f"{self.workdir} has no version {version or 'to promote'}. "
                    f"Published versions: {', '.join(status.releases) or 'none; run `slatewise run` first'}."
                )
            read_bundle(self.bundle(version))
            return self._release(status, version, 0.0 if version in status.live else canary)

    def rollback(self) -> Status:
        """Withdraw the canary, or else return to the previous champion. Promotion pauses until `promote`."""
        with lock(self.workdir, "registry"):
            return self._withdraw(self.status())

    def review_canary(self, observed: Sequence[ObservedReturn]) -> CanaryReview | None:
        """Confirm or roll back the canary, if there is one, on the returns in the logs."""
        with lock(self.workdir, "registry"):
            status = self.status()
            if not (status.canary and status.champion):
                return None
            review = judge_canary(status.canary.version, status.champion, observed)
            if review.decision == "rolled back":
                self._withdraw(status)
            elif review.decision == "confirmed":
                self._save(status, champions=[*status.champions, review.version], canary=None)
            return review

    def _release(self, status: Status, version: str, share: float) -> Status:
        champions, canary = status.champions, None
        if share and status.champion:
            canary = Canary(version=version, share=share)
        elif version != status.champion:
            champions = [*champions, version]
        withdrawn = [other for other in status.withdrawn if other != version]
        return self._save(
            status, champions=champions, canary=canary, withdrawn=withdrawn, pending=None, paused=False
        )

    def _withdraw(self, status: Status) -> Status:
        champions = status.champions
        if not status.canary:
            champions = [version for version in champions if version != status.champion]
            if not champions:
                raise InputError(f"{self.workdir} has no earlier champion to roll back to.")
            read_bundle(self.bundle(champions[-1]))
        withdrawn = [*status.withdrawn, status.live[-1]]
        return self._save(status, champions=champions, canary=None, withdrawn=withdrawn, paused=True)

    def _store(self, bundle: Path, version: str) -> None:
        """Copy the bundle in, so that pruning its run takes nothing from serving."""
        folder = self.bundle(version)
        draft = folder.with_name(f"{version}.partial")
        for leftover in (draft, folder):  # from a publish that was killed before it saved the status
            shutil.rmtree(leftover, ignore_errors=True)
        shutil.copytree(bundle, draft)
        commit_folder(draft, folder)

    def _save(self, status: Status, **changes: object) -> Status:
        status = status.model_copy(update=changes)
        write_atomic(self.status_file, status.model_dump_json(indent=1))
        return status
