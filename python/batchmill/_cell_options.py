"""The options of `open` that belong to the single-cell formats."""

from typing import TypedDict

from batchmill import _core


class CellOptions(TypedDict, total=False):
    pass


def set_cell_options(native: _core.OpenOptions, options: CellOptions) -> None:
    pass
