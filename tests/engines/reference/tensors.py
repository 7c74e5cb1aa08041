"""Writes what `torch.save` writes, with Python's own pickle and zipfile. PyTorch is too heavy."""

import io
import pickle
import sys
import types
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from numpy.typing import NDArray

CLASSES = {"f8": "DoubleStorage", "f4": "FloatStorage", "f2": "HalfStorage", "i8": "LongStorage"}


def _module(name: str, members: list[str]) -> types.ModuleType:
    """Pickle saves a class by its name, once it has found it under that name."""
    module = types.ModuleType(name)
    for member in members:
        setattr(module, member, type(member, (), {"__module__": name}))
    return module


TORCH = _module("torch", list(CLASSES.values()))
UTILS = _module("torch._utils", ["_rebuild_tensor_v2"])


@dataclass
class Storage:
    values: NDArray[Any]


@dataclass
class Tensor:
    """Keeps the order in memory of a contiguous or transposed array."""

    array: NDArray[Any]

    def __reduce__(self) -> tuple[Any, ...]:
        array = self.array if self.array.flags.forc else self.array.copy()
        strides = tuple(stride // array.itemsize for stride in array.strides)
        storage = Storage(array.ravel("K"))
        return UTILS._rebuild_tensor_v2, (storage, 0, array.shape, strides, False, OrderedDict())


def save(contents: object, path: Path, protocol: int = 2) -> Path:
    storages: list[NDArray[Any]] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, item: object) -> object:
            if not isinstance(item, Storage):
                return None
            storages.append(item.values)
            kind = getattr(TORCH, CLASSES[item.values.dtype.str[1:]])
            return "storage", kind, str(len(storages) - 1), "cpu", item.values.size

    stream = io.BytesIO()
    with mock.patch.dict(sys.modules, {"torch": TORCH, "torch._utils": UTILS}):
        Pickler(stream, protocol).dump(contents)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{path.stem}/data.pkl", stream.getvalue())
        archive.writestr(f"{path.stem}/byteorder", "little")
        for key, values in enumerate(storages):
            archive.writestr(f"{path.stem}/data/{key}", values.tobytes())
        archive.writestr(f"{path.stem}/version", "3\n")
    return path
