"""Feature columns as model inputs: which are numbers, and the vocabularies of the rest."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from slatewise.data_contracts.errors import InputError
from slatewise.data_contracts.log import feature_column
from slatewise.data_contracts.trajectories import Features

MOST_VALUES = 20_000
STRAY_SHARE = 0.05
WITH_UNIT = r"^\p{Sc} ?\d[\d.,]*$|^\d[\d.,]*( ?[\p{Sc}%]| \p{L}{1,3})$"
ID_NAME = re.compile(r"(^|[\W_])[iI][dD]$|[a-z]I[dD]$")
BLANKS = ["na", "n/a", "#n/a", "<na>", "nan", "none", "-"]


def describe_features(rows: pl.DataFrame, names: list[str], categorical: list[str], owner: str) -> Features:
    """A value that only one `owner` has is left unknown: it teaches nothing, and may identify a person."""
    text, numbers = {}, []
    for name in names:
        values = (
            rows.group_by(value=_label(name)).agg(rows=pl.len(), owners=pl.col(owner).n_unique()).drop_nulls()
        )
        if name not in categorical and not ID_NAME.search(name) and _are_numbers(values, name):
            numbers.append(name)
        else:
            shared = values.filter(pl.col("owners") > 1).sort("rows", "value", descending=[True, False])
            text[name] = ["", *shared["value"].head(MOST_VALUES)]
    return Features(text=text, numbers=numbers)


def encode_features(rows: pl.DataFrame, features: Features) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    text = np.zeros((rows.height, len(features.text)), np.int32)
    for column, (name, vocabulary) in enumerate(features.text.items()):
        text[:, column] = rows.select(index_in(_label(name), vocabulary)).to_series()
    numbers = np.zeros((rows.height, len(features.numbers)), np.float32)
    for column, name in enumerate(features.numbers):
        numbers[:, column] = rows[feature_column(name)].cast(pl.Float32, strict=False).to_numpy()
    numbers[np.isinf(numbers)] = np.nan
    return text, numbers


def index_in(values: pl.Expr, vocabulary: list[str]) -> pl.Expr:
    return values.cast(pl.Enum(vocabulary), strict=False).to_physical().fill_null(0).cast(pl.Int32)


def _label(name: str) -> pl.Expr:
    """`3.0` is `3`: a column of whole numbers turns into floats wherever one is missing."""
    return pl.col(feature_column(name)).str.replace(r"^(-?\d+)\.0$", "${1}")


def _are_numbers(values: pl.DataFrame, name: str) -> bool:
    """A few stray words among numbers count as missing. More of them, or units, leave the kind in doubt."""
    given = values.filter(~pl.col("value").str.to_lowercase().is_in(BLANKS))
    words = given.filter(pl.col("value").cast(pl.Float64, strict=False).is_null()).sort("value")
    total = float(given["rows"].sum())
    if float(words["rows"].sum()) <= STRAY_SHARE * total:
        return True
    if float(words.filter(~pl.col("value").str.contains(WITH_UNIT))["rows"].sum()) < total / 2:
        raise InputError(
            f"features: {name} looks numeric but has values such as {words['value'][0]!r}. Write plain "
            f"numbers, or list {name} under `features.categorical`."
        )
    return False
