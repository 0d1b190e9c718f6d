"""The options of `open` that belong to flat files of tokens."""

from typing import TypedDict

import numpy as np
from numpy.typing import DTypeLike

from batchmill import _arguments, _core
from batchmill._messages import shown


class TokenOptions(TypedDict, total=False):
    dtype: DTypeLike | None
    header_bytes: int
    sequence_length: int | None
    separator: int | None


def set_token_options(native: _core.OpenOptions, options: TokenOptions) -> None:
    if (given := options.get("dtype")) is not None:
        dtype = np.dtype(given)
        if dtype.kind not in "iu" or not dtype.isnative:
            raise ValueError(f"expected a native integer type for dtype, found {shown(given)}")
        native.set_dtype(dtype.name)
    native.header_bytes = _arguments.integer("header_bytes", options.get("header_bytes", 0), 0)
    if (length := options.get("sequence_length")) is not None:
        native.sequence_length = _arguments.integer("sequence_length", length, least=1)
    if (separator := options.get("separator")) is not None:
        native.separator = _arguments.integer("separator", separator)
