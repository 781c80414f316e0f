"""Arrays as the page's `Series` reads them."""

from typing import Any

import numpy as np

from marcnet.core.arrays import Array


def packed(array: Array, dtype: str = "<f4") -> dict[str, Any]:
    """msgspec writes bytes as base64, which is shorter than digits and keeps NaN."""
    with np.errstate(over="ignore"):
        return {"packed": dtype, "bytes": array.astype(dtype).tobytes(), "width": array.shape[-1]}
