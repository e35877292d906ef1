"""Devices, seeds, and records of tensors."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from slatewise.data_contracts.config.learning import Device
from slatewise.data_contracts.errors import InputError

Record = TypeVar("Record", bound=tuple[Any, ...])


def prepare(device: Device, seed: int, purpose: str) -> torch.device:
    """Seed torch for one purpose and pick the device.

    One thread keeps CPU results independent of the machine; stages run side by side instead.
    """
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("`device: cuda` is set, but torch finds no GPU. Use `device: auto` or `cpu`.")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # decayed counts and shrunken weights would slow the CPU severalfold
    torch.manual_seed(zlib.crc32(f"{seed} {purpose}".encode()))
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def combine(function: Callable[..., Tensor], *records: Record) -> Record:
    """Apply a function field by field to named tuples of tensors, which may nest."""
    values = (
        combine(function, *fields) if isinstance(fields[0], tuple) else function(*fields)
        for fields in zip(*records, strict=True)
        if fields[0] is not None  # only the last fields of a record may be missing
    )
    return cast(Record, cast(Any, type(records[0]))(*values))


def join(records: Iterable[Record]) -> Record:
    return combine(lambda *fields: torch.cat(fields), *records)


def take(record: Record, index: Tensor | slice | tuple[Tensor | slice, ...]) -> Record:
    return combine(lambda field: field[index], record)


def tracing() -> bool:
    """Whether this code is being exported to ONNX."""
    return bool(torch._C._is_tracing())


def lookup(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]` for a vector or a matrix, and several times faster in both directions."""
    if tracing():
        return table[index]
    if table.dim() == 2:
        return torch.nn.functional.embedding(index, table)
    return table.index_select(0, index.flatten()).view(index.shape)


def flip(values: Tensor) -> Tensor:
    """[A, B, C] as [C, B, A]. It costs nothing where they already lie that way in memory."""
    return values.permute(2, 1, 0).contiguous()


def to_front(values: Tensor) -> Tensor:
    """With the last dimension first. The ONNX exporter mistakes the negative axes of `movedim`."""
    return values.movedim(values.dim() - 1, 0)


def to_back(values: Tensor) -> Tensor:
    return values.movedim(0, values.dim() - 1)


def side_by_side(weight: Tensor, start: Tensor, *parts: Tensor) -> Tensor:
    """`start + cat(parts, 1) @ weight.T`, without copying the parts or finding gradients that none needs."""
    for part, columns in zip(parts, weight.split([int(part.shape[1]) for part in parts], 1), strict=True):
        start = torch.addmm(start, part, columns.T)
    return start


def narrow_product(inputs: Tensor, weights: Tensor) -> Tensor:
    """[outputs, ...] from inputs [..., N] and weights [outputs, N].

    A few outputs go first, since torch is slow along a short last dimension.
    """
    return (weights @ inputs.flatten(0, -2).T).view(len(weights), *inputs.shape[:-1])


def pick(field: Tensor, places: Tensor) -> Tensor:
    """Gather [B, K] places from a field [B or 1, N, ...] without copying it B times."""
    owner = torch.arange(places.shape[0], device=places.device).unsqueeze(1) % field.shape[0]
    flat, index = field.flatten(0, 1), places + owner * field.shape[1]
    return lookup(flat, index) if flat.dim() <= 2 else flat[index]


def one_hot(index: Tensor, size: int) -> Tensor:
    return lookup(torch.eye(size, device=index.device), index)


def add_constants(module: torch.nn.Module, **constants: Tensor) -> None:
    """Tensors that follow a module to its device, and are not saved with it."""
    for name, value in constants.items():
        module.register_buffer(name, value, persistent=False)
