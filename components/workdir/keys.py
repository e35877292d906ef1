"""Keys: what a stage's result depends on, as a short hash."""

import hashlib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

from pydantic_core import to_json

RESOURCE_SUFFIXES = (".sql", ".json", ".yaml")
# Not `ast`, whose parser is unsafe in threads on Python 3.11.
IMPORT = re.compile(r"^ *(?:from|import) (slatewise[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def stage_key(*parts: object) -> str:
    """Hash upstream keys, settings and code digests. A part is anything that pydantic can write as JSON.

    The order of a mapping counts, as it does in `rewards`.
    """
    return hashlib.sha256(to_json(parts)).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_digest(module: str) -> str:
    """Hash a module, the Slatewise modules that it imports at any depth, and their packages' data files.

    Nothing is imported, so asking about a torch module is cheap.
    """
    digests: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests and (source := _source(name)):
            digests[name], imported = _read(source)
            waiting += imported
    return stage_key(sorted(digests.items()))


def _source(module: str) -> Path | None:
    namespace, *parts = module.split(".")
    if namespace != "slatewise" or not parts:
        return None
    stem = Path(str(files(f"{namespace}.{parts[0]}")), *parts[1:])
    return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)


@cache
def _read(source: Path) -> tuple[str, list[str]]:
    """A module's own digest, and the names that it imports."""
    paths = [source]
    if source.name == "__init__.py":
        paths += sorted(path for path in source.parent.rglob("*") if path.suffix in RESOURCE_SUFFIXES)
    imported = []
    for module, members in IMPORT.findall(source.read_text(encoding="utf-8")):
        imported += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
    return stage_key(*map(file_digest, paths)), imported
