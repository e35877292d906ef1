"""Which files are the log and which its tables, or which public format they are in."""

import os
import re
from pathlib import Path

from slatewise.components.ingest.proposal.columns import map_log, map_table
from slatewise.components.ingest.proposal.draft import Proposal
from slatewise.components.ingest.proposal.feedback import propose_rewards
from slatewise.components.ingest.proposal.survey import Survey, survey_files
from slatewise.components.ingest.sources import find_files
from slatewise.data_contracts.config import Config
from slatewise.data_contracts.config.load import is_config, load_config, parse_config
from slatewise.data_contracts.config.presets import preset_names, read_preset
from slatewise.data_contracts.errors import InputError

AD_MARKS = {"1", "1.0", "true", "t", "yes", "y"}


def resolve_config(path: str | Path) -> tuple[Config, list[str]]:
    """Load a config file; or, for a bare log whose mapping is clear, return that mapping with notes on it."""
    if is_config(path):
        return load_config(path), []
    proposal = propose_config(path, Path.cwd())
    if proposal.undecided:
        questions = "".join(f"\n- {question}" for question in proposal.undecided)
        raise InputError(
            f"{path} needs a config:{questions}\n`slatewise init {path}` writes one to complete."
        )
    return parse_config(proposal.document, Path.cwd(), str(path)), proposal.notes


def propose_config(log: str | Path, folder: Path) -> Proposal:
    """Look at a file, folder or glob. Paths in the config are relative to `folder`, its future home."""
    files = find_files([str(log)], "LOG")
    proposal = Proposal({"logs": {"path": _relative(str(log), folder)}})
    served = [file for file in files if file.served]
    try:
        surveys = survey_files([file for file in files if not file.served])
    except InputError as error:
        proposal.undecided.append(str(error))
        return proposal
    if not surveys and not served:
        raise InputError(f"{log}: the log has no rows. Name a file or folder that holds impressions.")
    if preset := _recognise(surveys):
        proposal.document["logs"]["preset"] = preset
        rules = read_preset(preset)["logs"]
        proposal.mapping = rules.get("columns", {}) | rules.get("feedback", {})
        proposal.notes.append(f"The log is in a public format, so it is read with the preset `{preset}`.")
        _note_extras(proposal, surveys)
        return proposal

    logs = [survey for survey in surveys if survey.has("timestamp")] or surveys
    if len(logs) < len(surveys):
        _propose_tables(proposal, [survey for survey in surveys if survey not in logs], folder)
        paths = [_pattern(survey, folder) for survey in logs]
        proposal.document["logs"]["path"] = paths if len(paths) > 1 else paths[0]
    rewarded = map_log(proposal, logs) if logs else set()
    journals = survey_files(served)
    for survey in journals:
        rewarded |= set(survey.values.get("feedback", []))
    propose_rewards(proposal, rewarded)
    _note_extras(proposal, logs + journals)
    return proposal


def _note_extras(proposal: Proposal, logs: list[Survey]) -> None:
    """What only some agents need. Revenue is rare, so a sample cannot rule it out: its column will do."""

    def seen(ours: str) -> set[str]:
        names = {ours, proposal.mapping.get(ours, ours)}
        return {value for survey in logs for name in names for value in survey.values.get(name, [])}

    proposal.has_scenarios = len(seen("scenario")) > 1
    has_ads = any(value.lower() in AD_MARKS for value in seen("is_ad"))
    proposal.has_ad_revenue = has_ads and any(survey.has("revenue") for survey in logs)


def _recognise(surveys: list[Survey]) -> str | None:
    """The name of the preset that reads one of the files."""
    for name in preset_names():
        preset = read_preset(name)
        if marks := set(preset["recognised_by"]):
            fits = any(marks <= set(survey.columns) for survey in surveys)
        else:  # a format with no header is known by its file's name alone
            fits = any(Path(survey.name).match(preset["logs"]["path"]) for survey in surveys)
        if fits:
            return name
    return None


def _propose_tables(proposal: Proposal, surveys: list[Survey], folder: Path) -> None:
    for survey in surveys:
        key = _table_key(survey)
        if key is None or key in proposal.document:
            proposal.undecided.append(
                f"{survey.name} has no timestamp and is no catalogue. If it holds feedback, list it "
                "under `events`; it is left out for now."
            )
        else:
            proposal.document[key] = {"path": _pattern(survey, folder)}
            map_table(proposal, key, survey)


def _table_key(survey: Survey) -> str | None:
    """A side table has the ids of items or of users, and no other."""
    if survey.has("request_id") or survey.has("item_id") == survey.has("user_id"):
        return None
    return "items" if survey.has("item_id") else "users"


def _pattern(survey: Survey, folder: Path) -> str:
    """A path that takes in the files of this kind that arrive later."""
    folders = [Path(file.name).parent for file in survey.files]
    shared = next(
        home for home in (folders[0], *folders[0].parents) if all(f.is_relative_to(home) for f in folders)
    )
    name = re.sub(r"([0-9a-f]{8,}|\d+)([-_\d]*\d)?", "*", Path(survey.name).name)
    pattern = str(shared / ("**" if len(set(folders)) > 1 else "") / name)
    return _relative(pattern.replace("s3:/", "s3://", 1), folder)


def _relative(path: str, folder: Path) -> str:
    if "://" in path:
        return path
    absolute = Path(os.path.abspath(path))  # noqa: PTH100
    return str(
        absolute.relative_to(folder.absolute()) if absolute.is_relative_to(folder.absolute()) else absolute
    )
