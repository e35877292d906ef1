"""The ONNX graph: the traced core, between nodes that turn text into codes and back."""

import io
import itertools
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch.onnx.symbolic_helper import parse_args
from torch.onnx.utils import register_custom_op_symbolic

from slatewise.components.export.core import Coded, Core
from slatewise.components.model.space import Space
from slatewise.data_contracts.manifest import INPUTS, OUTPUTS, TensorSpec

OPSET = 18
ITEM_INPUTS = ("history_item", "candidate_item", "exclude", "ad_item")
_REDUCTIONS = {"sum": "add", "prod": "mul", "amin": "min", "amax": "max"}
_TYPES = {"string": TensorProto.STRING, "int64": TensorProto.INT64, "float32": TensorProto.FLOAT}


def vocabularies(space: Space) -> dict[str, list[str]]:
    """The names behind each text input, other than items and `context_text`."""
    log = space.log
    return {
        "history_category": log.categories,
        "candidate_category": log.categories,
        "history_feedback": list(log.rewards),
        "history_scenario": log.scenarios,
        "scenario": log.scenarios,
    }


class _Nodes(list[onnx.NodeProto]):
    def add(self, op: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        name = name or f"text.{len(self)}"
        self.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        array = np.array(value)
        return self.add(
            "Constant",
            value=numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array),
        )

    def encode(self, text: str, names: list[str], unknown: int = 0, name: str | None = None) -> str:
        return self.add(
            "LabelEncoder",
            text,
            name=name,
            domain="ai.onnx.ml",
            keys_strings=names,
            values_int64s=list(range(len(names))),
            default_int64=unknown,
        )


def _code_items(nodes: _Nodes, space: Space) -> None:
    add, constant = nodes.add, nodes.constant
    flat = [add("Reshape", name, constant([-1])) for name in ITEM_INPUTS]
    # An unknown id comes first, so that no later tensor is empty.
    nobody = next(name for length in itertools.count(1) if (name := "?" * length) not in space.item_ids)
    text = add("Concat", constant([nobody]), *flat, axis=0)
    index = nodes.encode(text, space.item_ids, -1)
    unknown = add("Less", index, constant(0))
    nodes.append(helper.make_node("Unique", [add("Compress", text, unknown)], ["strangers", "", "stranger"]))
    add("Shape", "strangers", name="stranger_count")
    add("Expand", constant(0), "stranger_count", name="coded.strangers")
    turn = add("Sub", add("CumSum", add("Cast", unknown, to=TensorProto.INT64), constant(0)), constant(1))
    code = add(
        "Where", unknown, add("Add", add("Gather", "stranger", turn), constant(len(space.item_ids))), index
    )
    start = constant([1])
    for name, part in zip(ITEM_INPUTS, flat, strict=True):
        end = add("Add", start, add("Shape", part))
        add("Reshape", add("Slice", code, start, end), add("Shape", name), name=f"coded.{name}", allowzero=1)
        start = end


def _code_inputs(space: Space) -> _Nodes:
    nodes = _Nodes()
    _code_items(nodes, space)
    for name, names in vocabularies(space).items():
        nodes.encode(name, names, name=f"coded.{name}")
    columns = [
        nodes.encode(nodes.add("Gather", "context_text", nodes.constant([column]), axis=1), names)
        for column, names in enumerate(space.log.context_features.text.values())
    ]
    if columns:
        nodes.add("Concat", *columns, axis=1, name="coded.context_text")
    return nodes


def _name_items(nodes: _Nodes, space: Space) -> None:
    add, known = nodes.add, nodes.constant(len(space.item_ids))
    zero, names = nodes.constant(0), nodes.constant(space.item_ids)
    for output in ("items", "ad"):
        codes = f"coded.{output}"
        is_known = add("Less", codes, known)
        own = add("Gather", names, add("Where", is_known, codes, zero))
        other = add("Gather", "strangers", add("Where", is_known, zero, add("Sub", codes, known)))
        add("Where", is_known, own, other, name=output)


def _declare(tensors: dict[str, TensorSpec]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, _TYPES[spec.dtype], spec.shape) for name, spec in tensors.items()
    ]


def _numeric(names: Iterable[str], tensors: dict[str, TensorSpec]) -> list[str]:
    """What the core calls these tensors."""
    return [
        name if name in tensors and tensors[name].dtype != "string" else f"coded.{name}" for name in names
    ]


@parse_args("v", "i", "v", "v", "s", "b")
def _scatter_reduce(
    graph: Any, base: Any, axis: int, index: Any, values: Any, reduce: str, include_self: bool
) -> Any:
    """One node. Torch's own version adds branches for scalars, which make ONNX Runtime warn at each run."""
    if reduce not in _REDUCTIONS or not include_self:
        raise RuntimeError(f"ONNX has no scatter_reduce with {reduce=} and {include_self=}.")
    return graph.op("ScatterElements", base, index, values, axis_i=axis, reduction_s=_REDUCTIONS[reduce])


def build_graph(core: Core, example: Coded) -> onnx.ModelProto:
    names = _numeric(Coded._fields, INPUTS)
    axes = {
        name: {axis: f"{name}.{axis}" for axis in range(value.dim())}
        for name, value in zip(names, example, strict=True)
    }
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is 70 times faster than its successor; the parity check guards its pitfalls.
        warnings.simplefilter("ignore")
        register_custom_op_symbolic("aten::scatter_reduce", _scatter_reduce, OPSET)
        torch.onnx.export(
            core,
            tuple(example),
            buffer,  # type: ignore[arg-type]
            input_names=names,
            output_names=_numeric(OUTPUTS, OUTPUTS),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    traced = onnx.load_from_string(buffer.getvalue())
    nodes = _code_inputs(core.space)
    nodes.extend(traced.graph.node)
    _name_items(nodes, core.space)
    graph = helper.make_graph(nodes, "policy", _declare(INPUTS), _declare(OUTPUTS), traced.graph.initializer)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 2)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="slatewise")
