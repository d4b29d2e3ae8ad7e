"""`.pt` files that hold only NumPy arrays and plain values, read without torch or any code."""

import codecs
import io
import pickle
import zipfile
from typing import Any

import numpy as np

from p2a_plugin.core.errors import UserError

_RECONSTRUCT = np.empty(0).__reduce__()[0]
_ALLOWED = {
    ("numpy.core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("numpy._core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): codecs.encode,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is never loaded")
        return _ALLOWED[module, name]


def parse_pickled_arrays(content: bytes, source: object) -> dict[str, Any]:
    """Return the dictionary in the bytes of a `.pt` file, which is a zip around `data.pkl`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            return dict(_Unpickler(io.BytesIO(archive.read(name))).load())
    except Exception as error:  # a damaged pickle raises errors of any kind
        raise UserError(f"{source}: not a .pt file of NumPy arrays: {error}.") from None
