"""The numeric fields of an AnnCollection, which are joined and read in C++."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill import _core
from batchmill._arguments import optional_module
from batchmill._data.dataset import Dataset
from batchmill._loading.output import to_numpy
from batchmill.compat._ann_parts import Part


@dataclass
class _Joined:
    column: _core.CellColumn
    sparse: bool
    # One for each part.
    dtypes: list[np.dtype[Any]]


class Matrices:
    """`X`, the layers and the `obsm` arrays of some parts, each joined when first asked for."""

    def __init__(self, parts: Sequence[Part], genes: list[str] | None, harmonize: bool) -> None:
        """`genes` is None if all parts have the same."""
        self.parts = parts
        self.ends = np.cumsum([len(part.obs) for part in parts])
        self._genes = genes
        self._harmonize = harmonize
        self._joined: dict[str, _Joined] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_joined": {}}

    def _field(self, name: str) -> _Joined:
        if name not in self._joined:
            datasets = [part.dataset(name)._native for part in self.parts]
            fields = [dataset.fields()[0] for dataset in datasets]
            options = _core.CellOptions()
            if self._genes is not None:
                options.genes = self._genes
            joined = _core.join_cells(datasets, [str(i) for i in range(len(datasets))], options)
            self._joined[name] = _Joined(
                _core.CellColumn.of_field(joined, name),
                any(field.kind == "sparse" for field in fields),
                [np.dtype(field.dtype) for field in fields],
            )
        return self._joined[name]

    def dataset(self, names: Sequence[str]) -> Dataset:
        native = _core.dataset_of([(name, self._field(name).column) for name in names])
        return Dataset(native, partial(self.dataset, names))

    def is_sparse(self, name: str) -> bool:
        return self._field(name).sparse

    def is_on_disk(self, name: str) -> bool:
        return any(part.is_on_disk(name) for part in self.parts)

    def parts_of(self, rows: NDArray[np.int64]) -> list[int]:
        numbers: list[int] = np.unique(np.searchsorted(self.ends, rows, side="right")).tolist()
        return numbers

    def read(self, name: str, rows: NDArray[np.int64]) -> Any:
        """Dense, or CSR if the field is sparse in any part."""
        if self.is_sparse(name):
            return to_numpy(_core.read_csr(self.dataset([name])._native, rows, name))
        return np.asarray(self.dataset([name])[rows][name])

    def as_stored(self, name: str, values: Any) -> Any:
        """Dense or CSR rows in the form in which the parts hold them."""
        if not self.is_sparse(name):
            return values.toarray() if hasattr(values, "toarray") else values
        sparse = optional_module("scipy.sparse", "a sparse field of an AnnCollection")
        is_array = any(part.holds_sparse_array(name) for part in self.parts)
        return (sparse.csr_array if is_array else sparse.csr_matrix)(values)

    def typed(self, name: str, values: Any, rows: NDArray[np.int64]) -> Any:
        """Unless dtypes are harmonized, only the parts that the rows come from decide theirs."""
        dtypes = self._field(name).dtypes
        if self._harmonize or len(rows) == 0 or len(set(dtypes)) == 1:
            return values
        own = reduce(np.promote_types, [dtypes[number] for number in self.parts_of(rows)])
        return values.astype(own, copy=False)


def shared_columns(parts: Sequence[Part], key: str) -> Any:
    """All rows of an `obsm` array. As in anndata, the narrowest part decides how wide they are."""
    field = f"obsm/{key}"
    width = min(part.obsm[key][:1] for part in parts)
    pieces = []
    for part in parts:
        own = Matrices([part], None, True)
        values = own.as_stored(field, own.read(field, np.arange(len(part.obs))))
        pieces.append(values[:, : width[0]] if width else values)
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    sparse = optional_module("scipy.sparse", "a sparse field of an AnnCollection")
    return sparse.vstack(pieces, format="csr")
