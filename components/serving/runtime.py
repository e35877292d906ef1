"""A bundle loaded into ONNX Runtime."""

import ctypes
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime as ort
from numpy.typing import NDArray

from slatewise.components.registry.bundles import read_bundle
from slatewise.data_contracts.config.learning import Device
from slatewise.data_contracts.errors import InputError

Tensors = dict[str, NDArray[Any]]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Bundle:
    """Numpy in, numpy out. One instance may be used from several threads."""

    def __init__(self, folder: Path | str, *, threads: int = 1, device: Device = "cpu") -> None:
        self.folder = Path(folder)
        self.manifest, graph = read_bundle(self.folder)
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        providers = [CUDA, CPU] if device != "cpu" and _prepare_cuda() else [CPU]
        try:
            self._session = ort.InferenceSession(graph, options, providers=providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"ONNX Runtime cannot load the policy in {folder}: {error}") from error
        # It keeps the whole file only to retry a failed run on the CPU, which would also falsify `provider`.
        self._session.disable_fallback()
        self._session._model_bytes = None
        self.provider: str = self._session.get_providers()[0]
        if device == "cuda" and self.provider != CUDA:
            raise InputError("The device is cuda, but ONNX Runtime found no usable GPU. Use auto or cpu.")
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]
        self._outputs = [tensor.name for tensor in self._session.get_outputs()]

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> Tensors:
        """Every output, by name. Feeds that the graph has no use for are left out."""
        outputs = self._session.run(self._outputs, {name: feeds[name] for name in self._inputs})
        return dict(zip(self._outputs, outputs, strict=True))


@cache
def _prepare_cuda() -> bool:
    """ONNX Runtime lists CUDA whether or not there is a GPU, so ask the driver."""
    if CUDA not in ort.get_available_providers():
        return False
    try:
        if ctypes.CDLL("libcuda.so.1").cuInit(0) != 0:
            return False
    except OSError:
        return False
    ort.preload_dlls()
    return True
