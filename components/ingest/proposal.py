"""A config for a log that has none: what is clear is mapped and said, and what is not is named."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from slatewise.components.ingest.names import plain
from slatewise.components.ingest.sources import find_files
from slatewise.components.ingest.survey import MOST_VALUES, Survey, survey_files
from slatewise.components.ingest.vocabulary import (
    FEEDBACK,
    IMPRESSION_VALUES,
    RATING_COLUMNS,
    candidates,
    feedback_name,
)
from slatewise.data_contracts.config import Config
from slatewise.data_contracts.config.load import (
    is_config,
    load_config,
    parse_config,
    preset_names,
    read_preset,
)
from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.log import ITEM_COLUMNS, LOG_COLUMNS, SKIP

FLAG_VALUES = {"0", "1", "0.0", "1.0", "true", "false", "yes", "no"}
AD_MARKS = {"1", "1.0", "true", "t", "yes", "y"}
COMMENTS = {
    "logs": "The log of what was shown. Under `columns`, each pair is `ours: yours`.",
    "items": "The catalogue.",
    "users": "What is known about each user.",
    "rewards": "What each kind of feedback is worth to you. Of several on one impression, the last counts.",
}


@dataclass
class Proposal:
    document: dict[str, Any] = field(default_factory=dict)  # the config
    mapping: dict[str, str] = field(default_factory=dict)  # ours to theirs, feedback flags included
    notes: list[str] = field(default_factory=list)  # what was decided
    undecided: list[str] = field(default_factory=list)  # what the user must settle before a run
    unused: list[str] = field(default_factory=list)  # columns that could be features
    has_scenarios: bool = False  # two or more
    has_ad_revenue: bool = False

    @property
    def yaml(self) -> str:
        blocks = ["\n".join(f"# TO DECIDE: {' '.join(question.split())}" for question in self.undecided)]
        for key, value in self.document.items():
            text = yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True, default_flow_style=False)
            blocks.append(f"# {COMMENTS[key]}\n{text.rstrip()}")
        if self.unused:
            blocks.append(
                f"# Unused columns: {' '.join(', '.join(self.unused[:30]).split())}\n"
                "# Those that are known before a page is shown can be features. Outcomes must not be.\n"
                "# features: {item: [], user: [], context: []}"
            )
        return "\n\n".join(filter(None, blocks)) + "\n"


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
    rewarded = _propose_log(proposal, logs) if logs else set()
    journals = survey_files(served)
    for survey in journals:
        rewarded |= set(survey.values.get("feedback", []))
    _propose_rewards(proposal, rewarded)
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
    for name in preset_names():
        preset = read_preset(name)
        for survey in surveys:
            marks = preset["recognised_by"]  # a format with no header is known by its file's name alone
            if set(marks) <= set(survey.columns) and (
                marks or Path(survey.files[0].name).match(preset["logs"]["path"])
            ):
                return name
    return None


def _propose_tables(proposal: Proposal, surveys: list[Survey], folder: Path) -> None:
    for survey in surveys:
        key = {(True, False): "items", (False, True): "users"}.get(
            (survey.has("item_id"), survey.has("user_id"))
        )
        if key is None or key in proposal.document or survey.has("request_id"):
            proposal.undecided.append(
                f"{survey.files[0].name} has no timestamp and is no catalogue. If it holds feedback, list it "
                "under `events`; it is left out for now."
            )
            continue
        mapping = _match(proposal, list(ITEM_COLUMNS) if key == "items" else ["user_id"], survey.columns, key)
        proposal.document[key] = {"path": _pattern(survey, folder)}
        _record(proposal, key, "columns", mapping)
        proposal.notes.append(f"{survey.files[0].name} is read as the table of {key}.")
        proposal.unused += [column for column in survey.columns if column not in mapping.values()]


def _propose_log(proposal: Proposal, logs: list[Survey]) -> set[str]:
    """Map the log's columns, and return the names of its kinds of feedback."""
    values: dict[str, list[str]] = {}
    for survey in logs:
        proposal.undecided += survey.doubts
        for column, seen in survey.values.items():
            spelling = next((known for known in values if plain(known) == plain(column)), column)
            values[spelling] = sorted({*values.get(spelling, []), *seen})
    mapping = _match(proposal, list(LOG_COLUMNS), list(values), "logs")
    flags = {
        name: column
        for column, seen in values.items()
        if (name := feedback_name(column)) and name != SKIP and column not in mapping.values()
        if _are_flags(seen) or all(value.startswith("[") for value in seen)
    }
    if flags and plain(mapping.get("feedback", "feedback")) != "feedback":
        del mapping["feedback"]
    unused = [column for column in values if column not in (*mapping.values(), *flags.values())]
    proposal.mapping = mapping | flags
    proposal.unused[:0] = unused
    _record(proposal, "logs", "columns", mapping)
    _record(proposal, "logs", "feedback", flags)
    if flags and "feedback" in mapping:
        proposal.document["logs"].setdefault("columns", {})["feedback"] = mapping["feedback"]

    needed = ["item_id", "timestamp"] + ([] if {"session_id", "propensity"} & set(mapping) else ["user_id"])
    for ours in needed:
        if not candidates(ours, list(values)):
            proposal.undecided.append(
                f"No column is {ours}. Name yours in `logs.columns: {{{ours}: ...}}`, or add one; "
                f"the unused columns are {', '.join(unused) or 'none'}."
                + " If visitors have no ids, set `logs.anonymous: true`."
                * (ours == "user_id")
            )
    labels = {frozenset(survey.columns) & {*flags.values(), mapping.get("feedback")} for survey in logs}
    if len(logs) > 1 and frozenset() in labels:
        names = ", ".join(survey.files[0].name for survey in logs)
        proposal.undecided.append(
            f"Of {names}, which hold impressions (`logs`) and which feedback (`events`)?"
        )
    named = (
        _name_values(proposal, mapping["feedback"], values[mapping["feedback"]])
        if "feedback" in mapping
        else set()
    )
    if not flags and not candidates("feedback", list(values)):
        _ask_for_feedback(proposal, {column: values[column] for column in unused})
    return named | set(flags)


def _match(proposal: Proposal, wanted: list[str], columns: list[str], key: str) -> dict[str, str]:
    mapping = {}
    for ours in wanted:
        found = candidates(ours, columns)
        if len(found) == 1:
            mapping[ours] = found[0]
        elif found:
            proposal.undecided.append(
                f"Which of {', '.join(found)} is {ours}? Set `{key}.columns: {{{ours}: ...}}`."
            )
    return mapping


def _record(proposal: Proposal, key: str, setting: str, mapping: dict[str, str]) -> None:
    pairs = {
        ours: theirs
        for ours, theirs in mapping.items()
        if setting != "columns" or plain(ours) != plain(theirs)
    }
    if pairs:
        proposal.document[key][setting] = pairs
        read = ", ".join(f"{theirs} as {ours}" for ours, theirs in pairs.items())
        proposal.notes.append(f"In the {key}, read {read}.")


def _name_values(proposal: Proposal, column: str, seen: list[str]) -> set[str]:
    """The kinds of feedback in a column of names."""
    logs = proposal.document["logs"]
    if len(seen) > MOST_VALUES:
        proposal.undecided.append(
            f"{column} has too many values to be feedback. Name yours in `logs.columns`."
        )
        return set()
    values = sorted(
        {value.lower() for value in seen} - {"0", "1", "true", "false", "none", "na", "n/a", "nan"}
    )
    if marker := next((value for value in values if value in IMPRESSION_VALUES), None):
        logs["impression"] = marker
        proposal.notes.append(
            f"Rows whose {column} is {marker} are impressions; the others are joined to them."
        )
    names = {value: feedback_name(value) or value for value in values if value != marker}
    if not marker and SKIP not in names.values() and {"view", "click"} <= set(names.values()):
        view = next(value for value, name in names.items() if name == "view")
        proposal.undecided.append(
            f"Does {view} mean that the item was only shown? Then set `logs.impression: {view}`."
        )
    if renamed := {value: name for value, name in names.items() if value != name}:
        logs["feedback_values"] = renamed
    return set(names.values())


def _ask_for_feedback(proposal: Proposal, unused: dict[str, list[str]]) -> None:
    """With no feedback every row would count as a click, so ask about any column that could be some."""
    for column, seen in unused.items():
        if plain(column) in RATING_COLUMNS:
            proposal.undecided.append(
                f"Which {column} counts as a click? Set `logs.rating: {{column: {column}, threshold: ...}}`."
            )
        elif (len(seen) == 2 and _are_flags(seen)) or feedback_name(column):
            proposal.undecided.append(f"Is {column} feedback? Then set `logs.feedback: {{click: {column}}}`.")
        elif len(seen) <= MOST_VALUES and any(map(feedback_name, seen)):
            proposal.undecided.append(
                f"Is {column} feedback? Then set `logs.columns: {{feedback: {column}}}`."
            )


def _propose_rewards(proposal: Proposal, names: set[str]) -> None:
    rewards = {name: reward for name, (reward, _) in FEEDBACK.items() if name in (SKIP, "click", *names)}
    if unknown := sorted(names - set(rewards)):
        proposal.undecided.append(
            f"What is feedback such as {', '.join(unknown)} worth? Set it under `rewards`."
        )
    elif len(rewards) > 2:
        worth = ", ".join(f"{name} {reward}" for name, reward in rewards.items())
        proposal.notes.append(f"Rewards are assumed to be: {worth}. Set your own under `rewards`.")
    proposal.document["rewards"] = rewards | dict.fromkeys(unknown, 0)


def _are_flags(seen: list[str]) -> bool:
    """Allows for a stray value, such as the sum in a row of totals."""
    return len({value.lower() for value in seen} - FLAG_VALUES) <= len(seen) // 3


def _pattern(survey: Survey, folder: Path) -> str:
    """A path that takes in the files of this kind that arrive later."""
    folders = [Path(file.name).parent for file in survey.files]
    shared = next(
        home for home in (folders[0], *folders[0].parents) if all(f.is_relative_to(home) for f in folders)
    )
    name = re.sub(r"([0-9a-f]{8,}|\d+)([-_\d]*\d)?", "*", Path(survey.files[0].name).name)
    pattern = str(shared / ("**" if len(set(folders)) > 1 else "") / name)
    return _relative(pattern.replace("s3:/", "s3://", 1), folder)


def _relative(path: str, folder: Path) -> str:
    if "://" in path:
        return path
    absolute = Path(os.path.abspath(path))  # noqa: PTH100
    return str(
        absolute.relative_to(folder.absolute()) if absolute.is_relative_to(folder.absolute()) else absolute
    )
