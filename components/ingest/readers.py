"""Opening one raw file as the view `shaped`: its own columns, `_row` and `_fault`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from slatewise.components.ingest.delimited import Layout, find_layout, row_lines
from slatewise.components.ingest.json_files import is_array, view_json
from slatewise.components.ingest.names import plain
from slatewise.components.ingest.sources import RawFile
from slatewise.data_contracts.config.data import Source
from slatewise.data_contracts.errors import InputError
from slatewise.sql.engine import Engine, identifier, literal

BLOCK = 1 << 22
QUERY_ERRORS = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConversionException,
)


@dataclass(frozen=True)
class Opened:
    file: RawFile
    path: Path
    columns: dict[str, str]  # names to DuckDB types
    layout: Layout | None

    @cached_property
    def body_lines(self) -> int:
        """The lines below the header, up to the last one that is not blank."""
        ends = blank_ends = 0
        with self.path.open("rb") as file:
            while block := file.read(BLOCK):
                ends += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                blank_ends = block[len(block.rstrip(b"\r\n")) :].count(b"\n")
        return ends - blank_ends + 1 - (self.layout.skip if self.layout else 0)

    def lines(self, last_row: int) -> NDArray[np.int64] | None:
        """The line of each `_row`, from index 1. None where they differ only by the header's lines."""
        is_lined = self.layout or (self.file.format == "json" and not is_array(self.path))
        if not is_lined or self.body_lines == last_row:
            return None
        if self.layout:
            return np.array([0, *row_lines(self.path, self.file.name, self.layout)])
        with self.path.open("rb") as file:
            return np.array([0, *(number for number, line in enumerate(file, 1) if line.strip())])

    def ends_mid_line(self) -> bool:
        return self.file.format not in ("parquet", "duckdb") and _last_byte(self.path) not in b"\r\n"


@contextmanager
def reading(file: RawFile, source: Source, key: str) -> Iterator[None]:
    """Turn what goes wrong while a file is read into an error that names the file and the fix."""
    try:
        yield
    except (UnicodeError, duckdb.Error) as error:
        if isinstance(error, duckdb.OutOfMemoryException | duckdb.InternalException):
            raise
        cause = str(error).split("\n\n")[0].split("\nPossible")[0]
        if isinstance(error, UnicodeError) or "unicode" in cause.lower():
            raise InputError(
                f"{file.name} is not UTF-8 text. Save it as UTF-8, or set `{key}.encoding`: "
                "cp1252 for a Windows export, utf-16 for a spreadsheet's Unicode text."
            ) from None
        if source.query and isinstance(error, QUERY_ERRORS):
            raise InputError(
                f"`{key}.query` fails on {file.name}: {cause}\n"
                "It reads from `source`, where a CSV file's columns are text: cast them to compare."
            ) from None
        raise InputError(
            f"{file.name} cannot be read, so none of it was taken: {cause}\n"
            "Replace it if it is truncated or damaged."
        ) from None


def open_file(engine: Engine, file: RawFile, source: Source, key: str, wanted: set[str]) -> Opened | None:
    """Create the view, or return None for a file with nothing in it. `wanted` helps to find a header."""
    if file.format == "unreadable":
        raise InputError(f"{file.name}: save or unpack it as CSV, TSV, JSON Lines or Parquet.")
    path = file.fetch(engine.scratch, source.encoding)
    if file.format != "parquet" and not path.stat().st_size:
        return None
    layout = None
    if file.format == "parquet":
        rows = f"read_parquet({literal(path)}, file_row_number = true, hive_partitioning = false)"
        _view_table(engine, rows, "file_row_number + 1")
    elif file.format == "duckdb":
        _view_table(engine, _attach(engine, path, file, source.table, key), "row_number() OVER ()")
    elif file.format == "json":
        if not view_json(engine, file, path, typed=bool(source.query)):
            return None
    elif layout := find_layout(path, source, wanted):
        names = [name for name in layout.names if name]
        if twice := [name for name in names if plain(name) in wanted and names.count(name) > 1]:
            raise InputError(
                f"{file.name}, line {layout.skip}: two columns are named {twice[0]}. Rename one."
            )
        view_delimited(engine, path, layout, numbered=True)
    else:
        return None
    own = set(map(plain, engine.columns("raw")))
    partitions = {name: value for name, value in file.partitions.items() if plain(name) not in own}
    engine.run("ingest/source", partitions=partitions, query=source.query)
    columns = {
        name: kind for name, kind in engine.columns("shaped").items() if name not in ("_row", "_fault")
    }
    return Opened(file, path, columns, layout)


def view_delimited(engine: Engine, path: Path, layout: Layout, numbered: bool) -> None:
    engine.run(
        "ingest/read_delimited", path=path, required=layout.required, numbered=numbered, **vars(layout)
    )


def _view_table(engine: Engine, table: str, row: str) -> None:
    relation = engine.connection.sql(f"FROM {table}")
    paths = []
    for name, kind in zip(relation.columns, relation.types, strict=True):
        inner = [[name, child] for child, _ in kind.children] if kind.id == "struct" else []
        paths += [[name], *inner] if name != "file_row_number" else []
    engine.run("ingest/read_table", table=table, paths=paths, row=row)


def _attach(engine: Engine, path: Path, file: RawFile, table: str | None, key: str) -> str:
    engine.execute(f"ATTACH {literal(str(path))} AS given (READ_ONLY)")
    tables = {
        name if schema == "main" else f"{schema}.{name}": f"given.{identifier(schema)}.{identifier(name)}"
        for database, schema, name, *_ in engine.execute("SHOW ALL TABLES")
        if database == "given"
    }
    if table is None and len(tables) == 1:
        return next(iter(tables.values()))
    if table not in tables:
        raise InputError(f"{file.name}: set `{key}.table` to one of its tables: {', '.join(tables)}.")
    return tables[table]


def _last_byte(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(-1, 2)
        return file.read()
