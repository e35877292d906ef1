"""Which columns and values are feedback, and what each kind is worth."""

from slatewise.components.ingest.names import plain
from slatewise.components.ingest.proposal.draft import Proposal
from slatewise.components.ingest.proposal.survey import MOST_VALUES
from slatewise.components.ingest.proposal.vocabulary import (
    FEEDBACK,
    IMPRESSION_VALUES,
    RATING_COLUMNS,
    feedback_name,
)
from slatewise.data_contracts.log import SKIP

FLAG_VALUES = {"0", "1", "0.0", "1.0", "true", "false", "yes", "no"}
NAMELESS_VALUES = {
    "0",
    "1",
    "true",
    "false",
    "none",
    "na",
    "n/a",
    "nan",
}  # ingest reads them as skip or click


def flag_columns(values: dict[str, list[str]]) -> dict[str, str]:
    """Feedback names to the columns, such as `is_clicked`, that hold a flag or a list for each row."""
    flags = {}
    for column, seen in values.items():
        name = feedback_name(column)
        if name and name != SKIP and (_are_flags(seen) or all(value.startswith("[") for value in seen)):
            flags[name] = column
    return flags


def name_values(proposal: Proposal, column: str, seen: list[str]) -> set[str]:
    """The kinds of feedback in a column of names."""
    logs = proposal.document["logs"]
    if len(seen) > MOST_VALUES:
        proposal.undecided.append(
            f"{column} has too many values to be feedback. Name yours in `logs.columns`."
        )
        return set()
    values = sorted({value.lower() for value in seen} - NAMELESS_VALUES)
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


def ask_for_feedback(proposal: Proposal, unused: dict[str, list[str]]) -> None:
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


def propose_rewards(proposal: Proposal, names: set[str]) -> None:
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
