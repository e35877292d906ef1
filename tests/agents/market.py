"""Agents briefly trained on `trained_market`, once for all tests."""

from functools import cache

from toy_logs import train

from slatewise.components.export import export_bundle

STEPS = 4


@cache
def trained(folder, name):
    return folder / name if name == "myopic" else train(folder, name, steps=STEPS)


@cache
def exported(folder, name):
    out = folder / f"{name}.bundle"
    out.mkdir()
    export_bundle(trained(folder, name), out)
    return out
