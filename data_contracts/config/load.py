"""Reading `slatewise.yaml`: YAML, presets, relative paths, and errors that name the fix."""

import difflib
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from slatewise.data_contracts.config import Config
from slatewise.data_contracts.errors import InputError

Document = dict[str, Any]

CONFIG_SUFFIXES = (".yaml", ".yml")
SOURCES = ("logs", "events", "items", "users")
PRESETS = files("slatewise.sql") / "presets"


def load_config(path: str | Path) -> Config:
    """Read a YAML config, or treat any other path as a log that has the standard columns."""
    if not is_config(path):
        return parse_config({"logs": {"path": str(path)}}, Path.cwd(), str(path))
    try:
        with Path(path).open("rb") as file:
            document = yaml.load(file, _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `slatewise init LOG` writes a config.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML (UTF-8, indented with spaces): {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no settings. The least it needs is `logs: {{path: YOUR_LOG}}`.")
    return parse_config(document, Path(path).absolute().parent, str(path))


def is_config(path: str | Path) -> bool:
    return str(path).lower().endswith(CONFIG_SUFFIXES)


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in PRESETS.iterdir() if is_config(file.name))


def read_preset(name: str) -> Document:
    """A preset is a config whose paths are patterns inside the publisher's folder.

    `recognised_by` lists the columns that mark a log as being in this format.
    """
    if name not in preset_names():
        raise InputError(f"logs.preset: there is no {name!r}. Choose from {', '.join(preset_names())}.")
    preset: Document = yaml.safe_load((PRESETS / f"{name}.yaml").read_bytes())
    return preset


def parse_config(document: Document, folder: Path, origin: str) -> Config:
    """Validate a config whose relative paths start at `folder`. `origin` names it in errors."""
    document = {key: _resolved(value, folder) if key in SOURCES else value for key, value in document.items()}
    logs, release = document.get("logs"), document.get("release")
    if isinstance(release, dict) and release.get("export"):
        document["release"] = release | {"export": _absolute(release["export"], folder)}
    if isinstance(logs, dict) and logs.get("preset") and logs.get("path"):
        document = _with_preset(document, read_preset(str(logs["preset"]).lower()))
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        raise InputError("\n".join(f"{origin}: {_explain(found)}" for found in error.errors())) from None


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, drops empty ones, and keeps `007` and `on` as the text they are."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, value) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice; keep one", key.start_mark)
            if node.flow_style and key.value.isdigit() and not value.value:
                raise yaml.MarkedYAMLError(None, None, "write decimals with a point", key.start_mark)
        pairs = super().construct_mapping(node, deep)
        return {key: value for key, value in pairs.items() if value is not None}

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        return int(node.value) if re.fullmatch(r"[-+]?(0|[1-9]\d*)", node.value) else str(node.value)

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return str(node.value)

    def construct_boolean(self, node: yaml.ScalarNode) -> bool | str:
        return {"true": True, "false": False}.get(node.value.lower(), str(node.value))


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_text)
_Loader.add_constructor("tag:yaml.org,2002:bool", _Loader.construct_boolean)


def _resolved(source: object, folder: Path) -> object:
    if isinstance(source, str | list):
        source = {"path": source}
    if not isinstance(source, dict):
        return source
    source = dict(source)
    if paths := source.get("path"):
        source["path"] = [_absolute(path, folder) for path in (paths if isinstance(paths, list) else [paths])]
    if source.get("served"):
        source["served"] = _absolute(source["served"], folder)
    return source


def _absolute(path: object, folder: Path) -> str:
    return str(path) if "://" in str(path) else str(folder / Path(str(path)).expanduser())


def _with_preset(document: Document, preset: Document) -> Document:
    """Lay the user's settings over the preset's, keeping the side tables that lie beside the log."""
    del preset["recognised_by"]
    paths = [Path(path) for path in document["logs"]["path"]]
    home = paths[0] if paths[0].is_dir() else paths[0].parent
    for key, feature_kind in (("items", "item"), ("users", "user")):
        if key in preset and "path" not in preset[key]:
            preset[key]["path"] = document["logs"]["path"][:1]  # the log file holds this table too
        elif key in preset and (found := _find(home, preset[key]["path"])):
            preset[key]["path"] = found
        elif key in preset and key not in document:
            del preset[key]
            preset.get("features", {}).pop(feature_kind, None)
    merged = _merged(preset, document)
    for key in ("logs", "items"):
        if key in merged and merged[key]["path"][0] == document["logs"]["path"][0]:
            merged[key]["path"] = [
                file
                for path in merged[key]["path"]
                for file in _find(Path(path), preset["logs"]["path"]) or [path]
            ]
    return merged


def _find(folder: Path, pattern: str) -> list[str]:
    """The publisher's files in `folder`, or else in the one folder below it that has any."""
    found = (
        sorted(folder.glob(pattern))
        or sorted(folder.glob(f"*/{pattern}"))
        or sorted(folder.glob(f"*/*/{pattern}"))
    )
    if len(homes := sorted({str(file.parent) for file in found})) > 1:
        raise InputError(f"{folder} holds several logs. Point `logs.path` at one of {', '.join(homes)}.")
    return list(map(str, found))


def _merged(base: Document, over: Document) -> Document:
    return base | {
        key: _merged(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in over.items()
    }


def _explain(error: ErrorDetails) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        known = _keys_at(error["loc"][:-1])
        close = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
        fix = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(known)}."
        return f"`{place}` is not a setting. {fix}"
    if error["type"] == "missing":
        return f"`{place}` is required. Add it."
    if error["type"] == "value_error":
        return f"{place and place + ': '}{error['ctx']['error']}."
    return f"`{place}` is {error['input']!r}. {error['msg']}."


def _keys_at(place: tuple[int | str, ...]) -> list[str]:
    model: type[BaseModel] = Config
    for key in place:
        if key in model.model_fields:
            model = next(_models_in(model.model_fields[str(key)].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
