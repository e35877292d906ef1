"""`.npy` files that grow part by part, so that no array is ever whole in memory."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray


class ArrayFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lengths: dict[str, int] = {}

    def length(self, name: str) -> int:
        return self._lengths.get(name, 0)

    def append(self, **arrays: NDArray[Any]) -> None:
        for name, array in arrays.items():
            with (self._folder / f"{name}.npy").open("r+b" if name in self._lengths else "wb") as file:
                self._lengths[name] = self.length(name) + len(array)
                # The format pads its header so that the first dimension can grow in place.
                shape = (self._lengths[name], *array.shape[1:])
                npy.write_array_header_1_0(
                    file, {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
                )
                file.seek(0, 2)
                np.ascontiguousarray(array).tofile(file)
