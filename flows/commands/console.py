"""Printing to a terminal or a pipe. Users' text is never read as markup."""

import shlex
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from slatewise.flows import DEFAULT_WORKDIR
from slatewise.flows.tables import Rows


def print_table(rows: Rows) -> None:
    header, *body = rows
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in body:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table, "")


def command_line(command: str, workdir: Path) -> str:
    """A command that the user can paste, for this working folder."""
    if workdir.absolute() == DEFAULT_WORKDIR.absolute():
        return f"slatewise {command}"
    return f"slatewise {command} --workdir {shlex.quote(short(workdir))}"


def short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
