"""MATLAB's files. Format 7.3 is HDF5, and is given the same arrays as SciPy makes of the earlier ones."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.data.label_files import MOST_BYTES

_HEADER_BYTES = 128
_COMPRESSED = 15
_MOST_ARRAYS = 20_000
_TOO_LARGE = f"it unpacks to more than the limit of {MOST_BYTES // 10**6} MB"


def matlab_variable(path: Path, name: str) -> np.ndarray:
    """One variable of a `.mat` file."""
    from scipy.io.matlab import MatReadError, loadmat, matfile_version

    try:
        major_version, _ = matfile_version(path)
        if major_version == 2:
            return _hdf5_variable(path, name)
        if major_version == 1 and _unpacked_bytes(path) > MOST_BYTES:
            raise ValueError(_TOO_LARGE)
        record = loadmat(path, variable_names=[name])
    except (MatReadError, zlib.error, struct.error) as error:
        raise ValueError(error) from error
    if name not in record:
        raise ValueError(f"it has no {name}")
    return record[name]


def _unpacked_bytes(path: Path) -> int:
    """SciPy has no limit of its own. Each variable begins with its type and its length, and may be compressed."""
    total = 0
    with path.open("rb") as file:
        byte_order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
        for _ in range(_MOST_ARRAYS):
            tag = file.read(8)
            if len(tag) < 8 or total > MOST_BYTES:
                return total
            kind, length = struct.unpack(f"{byte_order}II", tag)
            content = file.read(min(length, MOST_BYTES))
            if kind == _COMPRESSED:
                content = zlib.decompressobj().decompress(content, MOST_BYTES + 1)
            total += len(content)
    raise ValueError(f"it has more than {_MOST_ARRAYS:,} variables")


def _hdf5_variable(path: Path, name: str) -> np.ndarray:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        if name not in list(file):
            raise ValueError(f"it has no {name}")
        return _Hdf5Reader(file).read(_member(file, name))


def _member(group: Any, name: str) -> Any:
    """MATLAB writes no links, and one could lead to any file on this machine."""
    import h5py

    if "/" in name or not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise ValueError(f"its {name} is a link")
    return group[name]


class _Hdf5Reader:
    """HDF5 holds each array transposed, a cell as references, and a structure as a group of its fields."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._bytes = 0
        self._arrays = 0

    def read(self, node: Any) -> np.ndarray:
        self._arrays += 1
        if self._arrays > _MOST_ARRAYS:
            raise ValueError(f"it has more than {_MOST_ARRAYS:,} arrays")
        if node.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        if hasattr(node, "keys"):
            return self._structure(node)
        if node.external or node.is_virtual:
            raise ValueError("its values are in another file")
        self._bytes += max(node.nbytes, np.prod(node.chunks or 0) * node.dtype.itemsize)
        if self._bytes > MOST_BYTES:
            raise ValueError(_TOO_LARGE)
        values = node[()].T
        if values.dtype != object:
            return values
        cells = np.empty(values.shape, object)
        for index, reference in np.ndenumerate(values):
            cells[index] = self.read(self._file[reference])
        return cells

    def _structure(self, group: Any) -> np.ndarray:
        # The group lists its fields by name, and this attribute in MATLAB's order.
        names = [letters.tobytes().decode() for letters in group.attrs.get("MATLAB_fields", ())] or list(group)
        structure = np.empty((1, 1), [(name, object) for name in names])
        for name in names:
            structure[name][0, 0] = self.read(_member(group, name))
        return structure
