"""Reading `slatewise.yaml`: YAML, relative paths, and errors that name the fix."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from slatewise.data_contracts.config import Config
from slatewise.data_contracts.config.presets import Document, with_preset
from slatewise.data_contracts.errors import InputError

CONFIG_SUFFIXES = (".yaml", ".yml")
SOURCES = ("logs", "events", "items", "users")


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


def parse_config(document: Document, folder: Path, origin: str) -> Config:
    """Validate a config whose relative paths start at `folder`. `origin` names it in errors."""
    document = {key: _resolved(value, folder) if key in SOURCES else value for key, value in document.items()}
    logs, release = document.get("logs"), document.get("release")
    if isinstance(release, dict) and release.get("export"):
        document["release"] = release | {"export": _absolute(release["export"], folder)}
    if isinstance(logs, dict) and logs.get("preset") and logs.get("path"):
        document = with_preset(document, str(logs["preset"]).lower())
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        raise InputError("\n".join(f"{origin}: {_explain(found)}" for found in error.errors())) from None


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, drops empty ones, and keeps `007` and `on` as the text they are."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, value) in enumerate(node.value):
            if not isinstance(key, yaml.ScalarNode):
                problem = "a key must be plain text; fill in any `{{ template }}`"
            elif key.value in names[:index]:
                problem = f"{key.value} is set twice; keep one"
            elif node.flow_style and key.value.isdigit() and not value.value:  # the 5 of `{click: 1,5}`
                problem = "write decimals with a point"
            else:
                continue
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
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
