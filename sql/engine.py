"""Running this package's queries, which are Jinja templates, on DuckDB."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import jinja2
import polars as pl

from slatewise import sql

MEMORY_LIMIT = "1200MB"  # past it DuckDB spills to disk


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A Python value as SQL. A `Path` names one file, whatever glob characters it holds."""
    match value:
        case None:
            return "NULL"
        case bool() | int() | float():
            return str(value)
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
        case Path():
            return literal(glob.escape(str(value)))
        case _:
            return "'" + str(value).replace("'", "''") + "'"


_templates = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda name: (files(sql) / f"{name}.sql").read_text("utf-8")),
    undefined=jinja2.StrictUndefined,
)
_templates.filters.update(identifier=identifier, literal=literal)


def _render(query: str, parameters: dict[str, object]) -> str:
    return _templates.get_template(query).render(parameters)


class Engine:
    """A DuckDB connection and a scratch folder."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self.connection = connection
        self.scratch = scratch

    def run(self, query: str, /, **parameters: object) -> duckdb.DuckDBPyConnection:
        """Run `sql/<query>.sql`."""
        return self.connection.execute(_render(query, parameters))

    def frame(self, query: str, /, **parameters: object) -> pl.DataFrame:
        frame: pl.DataFrame = self.connection.sql(_render(query, parameters)).pl()
        return frame

    def records(self, query: str, /, **parameters: object) -> list[dict[str, Any]]:
        result = self.run(query, **parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def execute(self, statement: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(statement).fetchall()

    def columns(self, relation: str) -> dict[str, str]:
        """Names to types."""
        return {name: kind for name, kind, *_ in self.execute(f"DESCRIBE SELECT * FROM {relation}")}


@contextmanager
def open_engine(near: Path | None = None, database: Path | str = ":memory:") -> Iterator[Engine]:
    """An engine whose scratch files lie in the folder `near` and vanish with it. It downloads nothing."""
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=near) as scratch:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(Path(scratch, "spill")),
        }
        with duckdb.connect(database, config=settings) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield Engine(connection, Path(scratch))
