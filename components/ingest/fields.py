"""Matching a file's columns to ours, and reading their values: the views `cells` and `typed`."""

import difflib
import re
from dataclasses import dataclass, replace

from slatewise.components.ingest.names import plain
from slatewise.components.ingest.readers import Opened
from slatewise.data_contracts.config.data import Source
from slatewise.data_contracts.errors import InputError
from slatewise.sql.engine import Engine, identifier

SAMPLE_ROWS = 2000
PER_ITEM = ("feedback", "position", "value", "is_ad", "bid", "revenue", "propensity", "_rating")
DAY_AND_MONTH = re.compile(r"(\w{3,9},? +)?\d\d?[-/. ]+\d\d?[-/. ]+\d")
DECIMAL_COMMA = re.compile(r"-?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+|\d+([. ]\d{3})+,\d+|\d{1,3}(\.\d{3}){2})")
SWAP_MARKS = str.maketrans(".,", ",.")


@dataclass(frozen=True)
class Field:
    """A column that we want. `kind` is a `Kind`, or "feature" for one that may be a number or text."""

    name: str
    kind: str
    column: str  # the file's name for it
    required: bool = False
    type: str = "VARCHAR"
    per_item: bool = False  # a list that runs alongside the page's items

    @property
    def is_list(self) -> bool:
        return self.type.endswith("]")

    @property
    def is_float(self) -> bool:
        return self.type in ("FLOAT", "DOUBLE")

    @property
    def is_number(self) -> bool:
        return not self.is_list and (
            self.is_float or bool(re.match(r"U?[A-Z]*INT(EGER)?$|DECIMAL", self.type))
        )

    @property
    def is_native(self) -> bool:
        """Whether the file's own type needs no reading as text."""
        if self.kind == "time":
            return self.is_number or self.type.startswith(("TIMESTAMP", "DATE"))
        return self.is_list if self.kind == "list" else self.is_number and self.kind in ("number", "integer")


def ambiguities(key: str) -> dict[str, str]:
    """Problems that refuse the whole file, since its other rows could be misread as well."""
    return {
        "date": f"could be day first or month first; set `{key}.date_order` to day_first or month_first",
        "number": f"could have a decimal or a thousands mark; set `{key}.decimal` to '.' or ','",
    }


def match_fields(wanted: list[Field], opened: Opened, key: str) -> list[Field]:
    """The wanted fields that the file has, under its spelling of their names."""
    fields = []
    for field in wanted:
        names = (plain(field.column), plain(f"context.{field.column}"))
        found = [name for name in opened.columns if name == field.column]
        found = found or [name for name in opened.columns if plain(name) in names]
        if len(found) > 1:
            raise InputError(
                f"{opened.file.name}: both {found[0]!r} and {found[1]!r} could be {field.name}. "
                f"Name one under `{key}.columns`."
            )
        if found:
            fields.append(replace(field, column=found[0], type=opened.columns[found[0]]))
        elif field.required:
            raise missing_column(
                opened.file.name, field.column, list(opened.columns), field.name, f"{key}.columns"
            )
    return fields


def missing_column(file: str, column: str, columns: list[str], ours: str, setting: str) -> InputError:
    close = difflib.get_close_matches(column, columns, n=1, cutoff=0.5)
    return InputError(
        f"{file} has no column {column!r}. Its columns are {', '.join(columns[:40])}. Add the column, "
        f"or name yours in the config: `{setting}: {{{ours}: {close[0] if close else 'YOUR_COLUMN'}}}`."
    )


def read_fields(engine: Engine, fields: list[Field], opened: Opened, source: Source, key: str) -> bool:
    """Create the views. Returns whether each row of the file is a page, with a list of items."""
    selected = ", ".join(f"{identifier(field.column)}::VARCHAR" for field in fields)
    rows = engine.execute(f"SELECT {selected} FROM shaped LIMIT {SAMPLE_ROWS}")
    sample = {field: [row[index].strip() for row in rows if row[index]] for index, field in enumerate(fields)}
    texts = {field: values for field, values in sample.items() if not field.is_native}
    style = source.model_dump(include={"timezone", "time_format", "date_order"}) | {
        "decimal": source.decimal or _decimal_mark(texts),
        "doubts_points": opened.layout is not None and opened.layout.delimiter == ";",
    }
    engine.connection.execute("SET TimeZone = ?", [source.timezone])
    engine.run("ingest/spellings", **style)

    def holds_lists(field: Field) -> bool:
        return field.is_list or any(value.startswith("[") and value.endswith("]") for value in sample[field])

    separator = re.escape(source.list_separator) if source.list_separator else None
    item = next((field for field in fields if field.name == "item_id"), None)
    paged = item if key == "logs" and item and (separator or holds_lists(item)) else None
    if paged:
        fields = [
            replace(field, per_item=field.name.startswith("_flag") or field.name in PER_ITEM)
            if separator or holds_lists(field)
            else field
            for field in fields
        ]
    engine.run("ingest/cells", fields=fields, paged=paged, separator=separator or ",")

    dates = [f.name for f in texts if f.kind == "time" and any(map(DAY_AND_MONTH.match, texts[f]))]
    if dates and not source.date_order and not source.time_format:
        (evidence,) = engine.records("ingest/date_evidence", names=dates)
        if len(orders := [order for order, seen in evidence.items() if seen]) == 1:
            style["date_order"] = orders[0]
            engine.run("ingest/spellings", **style)

    types = engine.columns("cells")
    engine.run(
        "ingest/typed",
        fields=[replace(field, type=types[field.name]) for field in fields],
        ambiguous=ambiguities(key),
        expected={
            "time": f"a time we can read; correct it, or set `{key}.time_format`",
            "flag": "0, 1, true or false",
            "integer": "a number",
            "number": "a number",
        },
        category_separator=separator if separator and not paged else "[,|;]",
        **style,
    )
    return paged is not None


def _decimal_mark(texts: dict[Field, list[str]]) -> str | None:
    """The mark that the file's own numbers prove, if any."""
    values = [value for field in texts if field.kind in ("number", "feature") for value in texts[field]]
    comma = any(map(DECIMAL_COMMA.fullmatch, values))
    point = any(DECIMAL_COMMA.fullmatch(value.translate(SWAP_MARKS)) for value in values)
    return None if comma == point else "," if comma else "."
