"""Which of a file's columns are ours."""

from slatewise.components.ingest.names import plain
from slatewise.components.ingest.proposal.draft import Proposal
from slatewise.components.ingest.proposal.feedback import ask_for_feedback, flag_columns, name_values
from slatewise.components.ingest.proposal.survey import Survey
from slatewise.components.ingest.proposal.vocabulary import candidates
from slatewise.data_contracts.log import ITEM_COLUMNS, LOG_COLUMNS, USER_COLUMNS


def map_table(proposal: Proposal, key: str, table: Survey) -> None:
    """Map the columns of the table of `items` or of `users`."""
    mapping = _match(proposal, list(ITEM_COLUMNS if key == "items" else USER_COLUMNS), table.columns, key)
    _record(proposal, key, "columns", _renamed(mapping))
    proposal.notes.append(f"{table.name} is read as the table of {key}.")
    proposal.unused += [column for column in table.columns if column not in mapping.values()]


def map_log(proposal: Proposal, logs: list[Survey]) -> set[str]:
    """Map the log's columns, and return the names of its kinds of feedback."""
    proposal.undecided += [doubt for survey in logs for doubt in survey.doubts]
    values = _pooled_values(logs)
    columns = list(values)
    mapping = _match(proposal, list(LOG_COLUMNS), columns, "logs")
    flags = flag_columns({column: seen for column, seen in values.items() if column not in mapping.values()})
    if flags and "feedback" in mapping and plain(mapping["feedback"]) != "feedback":
        del mapping["feedback"]  # beside flags, a column such as `event` is probably something else
    unused = [column for column in columns if column not in (*mapping.values(), *flags.values())]
    proposal.mapping = mapping | flags
    proposal.unused = unused + proposal.unused
    _record(proposal, "logs", "columns", _renamed(mapping))
    _record(proposal, "logs", "feedback", flags)
    _ask_for_required(proposal, mapping, columns, unused)

    labels = {*flags.values(), mapping.get("feedback")}
    if len(logs) > 1 and any(labels.isdisjoint(survey.columns) for survey in logs):
        files = ", ".join(survey.name for survey in logs)
        proposal.undecided.append(
            f"Of {files}, which hold impressions (`logs`) and which feedback (`events`)?"
        )
    names = set(flags)
    if column := mapping.get("feedback"):
        if flags:  # ingest reads it beside flags only if the config names it
            proposal.document["logs"].setdefault("columns", {})["feedback"] = column
        names |= name_values(proposal, column, values[column])
    elif not flags and not candidates("feedback", columns):
        ask_for_feedback(proposal, {column: values[column] for column in unused})
    return names


def _pooled_values(logs: list[Survey]) -> dict[str, list[str]]:
    """Each column's values in all the files, under the first spelling of its name."""
    values: dict[str, list[str]] = {}
    for survey in logs:
        for column, seen in survey.values.items():
            spelling = next((known for known in values if plain(known) == plain(column)), column)
            values[spelling] = sorted({*values.get(spelling, []), *seen})
    return values


def _ask_for_required(
    proposal: Proposal, mapping: dict[str, str], columns: list[str], unused: list[str]
) -> None:
    required = ["item_id", "timestamp"]
    if "session_id" not in mapping and "propensity" not in mapping:
        required.append("user_id")
    for ours in required:
        if not candidates(ours, columns):
            way_out = " If visitors have no ids, set `logs.anonymous: true`." if ours == "user_id" else ""
            proposal.undecided.append(
                f"No column is {ours}. Name yours in `logs.columns: {{{ours}: ...}}`, or add one; "
                f"the unused columns are {', '.join(unused) or 'none'}.{way_out}"
            )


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


def _renamed(mapping: dict[str, str]) -> dict[str, str]:
    """The pairs that ingest would not find by itself."""
    return {ours: theirs for ours, theirs in mapping.items() if plain(ours) != plain(theirs)}


def _record(proposal: Proposal, key: str, setting: str, pairs: dict[str, str]) -> None:
    if pairs:
        proposal.document[key][setting] = pairs
        read = ", ".join(f"{theirs} as {ours}" for ours, theirs in pairs.items())
        proposal.notes.append(f"In the {key}, read {read}.")
