"""The layout of a CSV or TSV file: its separator, its header, and the line that each row starts on."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from slatewise.components.ingest.names import plain
from slatewise.data_contracts.config.data import Source
from slatewise.data_contracts.errors import InputError

DELIMITERS = (",", "\t", ";", "|")
HEAD_LINES = 60
END_MARK = "\x01end"

csv.field_size_limit(1 << 24)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int  # lines before the first row
    skip_records: int  # fewer, where a title or a name has a line break within quotes
    names: list[str]  # "" for a column with no name
    quoted: bool

    @property
    def required(self) -> int:
        """The fields that a whole row has: a separator at the header's end adds none."""
        return max(index for index, name in enumerate(self.names, 1) if name)


def find_layout(path: Path, source: Source, wanted: set[str]) -> Layout | None:
    """Find the header below any title rows, or None in a file with no text.

    The header is the line that holds the most `wanted` names, and then the first that is as wide as the rows.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(itertools.islice(file, HEAD_LINES))
    if any("\0" in line for line in lines[:1]):
        raise UnicodeError("it holds NUL bytes, as UTF-16 does")
    choices = [choice for delimiter in DELIMITERS for choice in _layouts(lines, delimiter, source, wanted)]
    return max(choices, key=lambda choice: choice[0])[1] if choices else None


def _layouts(
    lines: list[str], delimiter: str, source: Source, wanted: set[str]
) -> Iterator[tuple[tuple[int, int, int], Layout]]:
    """Each way to read the lines, after its score: wanted names, rows as wide as it, and an early line."""
    reader = csv.reader(lines, delimiter=delimiter, quotechar='"' if source.quoted else None)
    rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    widths = Counter(len(row) for row, _ in rows if any(row))
    if source.header:
        if widths:
            yield (0, widths[len(source.header)], 0), Layout(delimiter, 0, 0, source.header, source.quoted)
        return
    for count, (row, line) in enumerate(rows, 1):
        if any(row):
            known = len(wanted & set(map(plain, row)))  # a single name may be a value that looks like one
            is_wide = len(row) > 1 and 2 * sum(map(bool, row)) > len(row)
            score = (known if known > 1 else 0, widths[len(row)] if is_wide else 0, -line)
            yield score, Layout(delimiter, line, count, row, source.quoted)


def row_lines(path: Path, name: str, layout: Layout) -> Iterator[int]:
    """The line on which each row starts. A quote that is never closed is an error, as it swallows rows."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = itertools.chain(itertools.islice(file, layout.skip, None), [END_MARK])
        reader = csv.reader(lines, delimiter=layout.delimiter, quotechar='"' if layout.quoted else None)
        line = layout.skip + 1
        try:
            for row in reader:
                if row == [END_MARK]:
                    return
                following = layout.skip + reader.line_num + 1
                if following > line + 1 and _swallows_rows(row, layout):
                    break
                if row:
                    yield line
                line = following
        except csv.Error:
            pass
    raise InputError(
        f"{name}, line {line}: a quote opens here and is not closed, so none of the file was taken. "
        "Replace the file if it is truncated. If quotes are ordinary text in it, set `quoted: false`."
    )


def _swallows_rows(row: list[str], layout: Layout) -> bool:
    inner_lines = [line for cell in row for line in cell.splitlines()[1:]]
    return (
        row[-1].endswith(END_MARK)
        or not layout.required <= len(row) <= len(layout.names) + 1
        or any(line.count(layout.delimiter) == len(layout.names) - 1 > 2 for line in inner_lines)
    )
