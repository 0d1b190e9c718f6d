"""Datasets over AnnData objects. Neither anndata nor pandas is imported here."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Unpack, cast

import numpy as np

from batchmill import _arguments, _core
from batchmill._core import CellColumn
from batchmill._data.arrays import native_value
from batchmill._data.dataset import Dataset
from batchmill._files.cell_options import JoinOptions
from batchmill._files.open import OpenOptions, native_options
from batchmill._files.open import open as open_files

# Makes a field's column, given the name by which errors call it.
_Maker = Callable[[str], CellColumn]


def is_anndata(value: Any) -> bool:
    return any(kind.__name__ == "AnnData" for kind in type(value).__mro__)


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "iloc")


def _values(value: Any, origin: str) -> CellColumn:
    return CellColumn.of_value(native_value(origin, value), origin)


def _texts(names: Any) -> list[str]:
    return [str(name) for name in names.tolist()]


def _is_nullable(series: Any) -> bool:
    return not isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"


def _stored_values(series: Any, origin: str) -> CellColumn:
    dtype = getattr(series.dtype, "numpy_dtype", float)
    return _values(series.to_numpy(dtype=dtype, na_value=0), origin)


def _stored_mask(series: Any, origin: str) -> CellColumn:
    return _values(series.isna().to_numpy(), origin)


def _series(series: Any, origin: str) -> CellColumn:
    if series.dtype.name == "category":
        labels = [
            label if isinstance(label, str | int | float) else str(label)
            for label in series.cat.categories.tolist()
        ]
        codes = _values(series.cat.codes.to_numpy(), origin)
        return codes.with_categories(labels, bool(series.cat.ordered))
    if series.dtype.kind in "OU":
        items = series.to_numpy(dtype=object, na_value=None, copy=True)
        if all(isinstance(item, str | bytes | None) for item in items):
            return _values(items, origin)
        series = series.convert_dtypes()
        if series.dtype.kind not in "biuf":
            raise TypeError(f"{origin}: expected numbers or strings, found other Python objects")
    if not _is_nullable(series):
        return _values(series.to_numpy(), origin)
    return _stored_values(series, origin).with_mask(_stored_mask(series, origin))


def _on_disk(matrix: Any) -> Dataset | None:
    """The field of an AnnData file that an h5py dataset or a backed sparse matrix stands for."""
    node = getattr(matrix, "group", matrix)
    if not type(node).__module__.startswith("h5py") or not os.path.isfile(node.file.filename):
        return None
    field = node.name.lstrip("/").replace("raw.X", "raw/X")
    if field not in ("X", "raw/X") and not field.startswith(("layers/", "obsm/")):
        return None
    # The name may stand for another file by now, after a rename or a change of directory.
    if node.file.driver == "sec2":
        held = os.fstat(node.file.id.get_vfd_handle())
        if not os.path.samestat(held, os.stat(node.file.filename)):
            return None
    if node.file.mode != "r":
        node.file.flush()
    return open_files(node.file.filename, [field])


def _array(array: Any, origin: str) -> CellColumn:
    if (stored := _on_disk(array)) is not None:
        return CellColumn.of_field(stored._native, next(iter(stored.schema)))
    return _values(array.to_memory() if hasattr(array, "to_memory") else array, origin)


def _gene_names(var: Any, column: str | None, origin: str) -> CellColumn:
    if column is not None and column not in var.columns and column != var.index.name:
        raise KeyError(f"{origin}: {_core.unknown_name('var column', column, _texts(var.columns))}")
    names = var[column] if column in var.columns else var.index.to_series()
    try:
        return _series(names, origin)
    except TypeError:
        return _series(names.map(str, na_action="ignore").astype(object), origin)


def _matrix(adata: Any, field: str, gene_column: str | None, origin: str) -> CellColumn:
    genes = _gene_names((adata.raw if field == "raw/X" else adata).var, gene_column, origin)
    if field.startswith("layers/"):
        return _array(adata.layers[field.removeprefix("layers/")], origin).with_genes(genes)
    # A view of a backed object would read its whole X when asked for it.
    whole = adata._adata_ref if adata.isbacked and adata.is_view else adata
    matrix = whole.raw.X if field == "raw/X" else whole.X
    column = _array(matrix, origin)
    if whole is adata:
        return column.with_genes(genes)

    rows = np.atleast_1d(np.arange(whole.n_obs)[adata._oidx]).ravel()
    column = CellColumn.of_field(_core.dataset_of([(field, column)]).take(rows), field)
    every = np.arange(matrix.shape[1])
    picked = every if field == "raw/X" else np.atleast_1d(every[adata._vidx]).ravel()
    if np.array_equal(picked, every):
        return column.with_genes(genes)
    if len(np.unique(picked)) < len(picked):
        raise ValueError(f"{origin}: a view of a backed object cannot repeat a gene")
    return column.pick_genes(picked, genes)


def _aligned(mapping: Any, key: str, origin: str) -> CellColumn:
    return _array(mapping[key], origin)


def has_matrix(adata: Any) -> bool:
    whole = adata._adata_ref if adata.is_view else adata
    return "X" in whole.file if whole.isbacked else whole.X is not None


def _ambiguous(origin: str) -> CellColumn:
    raise TypeError(f"{origin}: several columns have this name; rename all but one")


def _add_column(makers: dict[str, _Maker], field: str, series: Any) -> None:
    makers[field] = _ambiguous if field in makers else partial(_series, series)


def _makers(adata: Any, gene_column: str | None) -> tuple[dict[str, _Maker], list[str]]:
    """Every field of an object, and those that only their own names select.

    Nothing is converted until its maker is called.
    """
    unlisted: dict[str, _Maker] = {}
    makers: dict[str, _Maker] = {}
    matrices = ["X"] if has_matrix(adata) else []
    matrices += [f"layers/{key}" for key in adata.layers if key is not None]
    if (adata._adata_ref if adata.is_view else adata).raw is not None:
        matrices.append("raw/X")
    for field in matrices:
        makers[field] = partial(_matrix, adata, field, gene_column)
    for key, series in adata.obs.items():
        _add_column(makers, f"obs/{key}", series)
        if _is_nullable(series):
            unlisted[f"obs/{key}/values"] = partial(_stored_values, series)
            unlisted[f"obs/{key}/mask"] = partial(_stored_mask, series)
    makers["obs_names"] = lambda origin: _values(np.array(_texts(adata.obs_names), object), origin)
    for key in adata.obsm:
        if is_frame((adata._adata_ref if adata.is_view else adata).obsm[key]):
            for name, series in adata.obsm[key].items():
                _add_column(makers, f"obsm/{key}/{name}", series)
        else:
            makers[f"obsm/{key}"] = partial(_aligned, adata.obsm, key)
    return makers | unlisted, list(unlisted)


def from_anndata(
    adata: Any, fields: str | Iterable[str] | None = None, **options: Unpack[JoinOptions]
) -> Dataset:
    """A dataset over an AnnData object, or over a list or dict of them, with `open`'s fields.

    Matrices in memory are not copied if they are CSR or C-contiguous, so they must not change
    while it is in use. Backed ones are read from their file.
    """
    for option in options:
        if option not in JoinOptions.__annotations__:
            raise TypeError(_core.unknown_name("option", option, list(JoinOptions.__annotations__)))
    if isinstance(adata, Mapping):
        named = {str(key): value for key, value in adata.items()}
    else:
        items = adata if isinstance(adata, list | tuple) else [adata]
        named = {f"AnnData {number}": item for number, item in enumerate(items)}
    for item in named.values():
        if not is_anndata(item):
            raise TypeError(f"expected AnnData objects, found {type(item).__name__}")
    wanted = None if fields is None else _arguments.names("fields", fields)
    if wanted == []:
        raise ValueError("expected at least one field")

    settings = native_options(wanted, cast(OpenOptions, options))
    objects = [(name, *_makers(item, options.get("gene_column"))) for name, item in named.items()]
    native = _core.from_objects(objects, settings)
    return Dataset(native, partial(from_anndata, named, wanted, **options))
