"""Ready-made configs for public log formats.

A preset is a config whose paths are patterns inside the publisher's folder. Its extra key `recognised_by`
lists the columns that mark a log as being in that format.
"""

from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from slatewise.data_contracts.errors import InputError

Document = dict[str, Any]

PRESETS = files("slatewise.sql") / "presets"


def preset_names() -> list[str]:
    return sorted(
        file.name.removesuffix(".yaml") for file in PRESETS.iterdir() if file.name.endswith(".yaml")
    )


def read_preset(name: str) -> Document:
    if name not in preset_names():
        raise InputError(f"logs.preset: there is no {name!r}. Choose from {', '.join(preset_names())}.")
    preset: Document = yaml.safe_load((PRESETS / f"{name}.yaml").read_bytes())
    return preset


def with_preset(document: Document, name: str) -> Document:
    """Lay the user's settings over the preset's, keeping the side tables that lie beside the log."""
    preset = read_preset(name)
    del preset["recognised_by"]
    given = document["logs"]["path"]
    logs = [file for path in given for file in _find(Path(path), preset["logs"]["path"]) or [path]]
    home = Path(given[0]) if Path(given[0]).is_dir() else Path(given[0]).parent
    for key, feature_kind in (("items", "item"), ("users", "user")):
        if key not in preset:
            continue
        if "path" not in preset[key]:  # the log holds this table too
            preset[key]["path"] = _find(Path(given[0]), preset["logs"]["path"]) or given[:1]
        elif found := _find(home, preset[key]["path"]):
            preset[key]["path"] = found
        elif key in document:
            del preset[key]["path"]  # the user's settings must name it
        else:
            del preset[key]
            preset.get("features", {}).pop(feature_kind, None)
    return _merged(preset, document | {"logs": document["logs"] | {"path": logs}})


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
