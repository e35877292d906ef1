"""JSON Lines, or one JSON array, as the view `raw`: a column for each key, at any depth."""

import codecs
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from slatewise.components.ingest.sources import RawFile
from slatewise.data_contracts.errors import InputError
from slatewise.sql.engine import Engine

HEAD_BYTES = 1 << 22


@dataclass
class _JsonField:
    name: str
    structure: str | None
    pointers: list[str] = field(default_factory=list)  # one for each spelling of the key


def view_json(engine: Engine, file: RawFile, path: Path, typed: bool) -> bool:
    """Returns False for a file with no objects. Values stay text unless `typed`."""
    with path.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(head)
        if "\0" in text[:4]:
            raise UnicodeError
        if head.startswith(codecs.BOM_UTF8):  # DuckDB would reject the first line
            stream.seek(len(codecs.BOM_UTF8))
            with (path := engine.scratch / "unmarked").open("wb") as copy:
                shutil.copyfileobj(stream, copy)
    ((structure,),) = engine.run("ingest/json_objects", path=path, is_array=is_array(path)).fetchall()
    shape = json.loads(structure or "null")
    if not shape or not isinstance(shape, dict):
        if text.strip(" \t\r\n[]") and not file.served:
            raise InputError(f"{file.name} is not JSON Lines: write one whole JSON object on each line.")
        return False
    fields: dict[str, _JsonField] = {}
    for name, pointer, kind in _json_paths(shape):
        is_typed = typed and kind not in ("JSON", "VARCHAR", "NULL")
        created = _JsonField(name, json.dumps(kind).replace('"NULL"', '"VARCHAR"') if is_typed else None)
        fields.setdefault(name.lower().strip(), created).pointers.append(pointer)
    pointers = [pointer for found in fields.values() for pointer in found.pointers]
    engine.run("ingest/read_json", fields=fields.values(), pointers=pointers)
    return True


def _json_paths(shape: dict[str, Any], prefix: str = "", pointer: str = "") -> Iterator[tuple[str, str, Any]]:
    """Every key, with the keys of nested objects as `outer.inner`."""
    for key, kind in shape.items():
        if key:
            place = f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
            yield prefix + key, place, kind
            if isinstance(kind, dict):
                yield from _json_paths(kind, f"{prefix}{key}.", place)


def is_array(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1024).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
