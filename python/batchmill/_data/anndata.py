"""Datasets over AnnData objects. Neither anndata nor pandas is imported here."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Unpack, cast

import numpy as np

from batchmill import _arguments, _core
from batchmill._core import CellColumn
from batchmill._data.dataset import Dataset
from batchmill._data.series import (
    array_column,
    is_frame,
    is_nullable,
    series_column,
    stored_mask,
    stored_values,
    texts,
)
from batchmill._files.cell_options import JoinOptions
from batchmill._files.open import OpenOptions, frozen, native_options
from batchmill._files.open import open as open_files
from batchmill._messages import warn

# Makes a field's column, given the name by which errors call it.
_Maker = Callable[[str], CellColumn]


def is_anndata(value: Any) -> bool:
    return any(kind.__name__ == "AnnData" for kind in type(value).__mro__)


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
    return array_column(array.to_memory() if hasattr(array, "to_memory") else array, origin)


def _gene_names(var: Any, column: str | None, origin: str) -> CellColumn:
    if column is not None and column not in var.columns and column != var.index.name:
        raise KeyError(f"{origin}: {_core.unknown_name('var column', column, texts(var.columns))}")
    names = var[column] if column in var.columns else var.index.to_series()
    try:
        return series_column(names, origin)
    except TypeError:
        return series_column(names.map(str, na_action="ignore").astype(object), origin)


def _index_name(frame: Any) -> str:
    return "" if frame.index.name is None else str(frame.index.name)


def _var_columns(
    var: Any, gene_column: str | None, origin: str
) -> tuple[str, list[tuple[str, CellColumn]]]:
    """The name of the index and the columns, as a file's reader gives them."""
    items, index_name = list(var.items()), _index_name(var)
    if gene_column is not None and gene_column != index_name:
        items.append((index_name or "var_names", var.index.to_series()))
        index_name = ""
    columns: dict[str, CellColumn] = {}
    for name, series in items:
        try:
            columns.setdefault(str(name), series_column(series, f"{origin}: var/{name}"))
        except TypeError as error:
            warn(f"left out {error}")
    return index_name, list(columns.items())


def _with_genes(column: CellColumn, var: Any, gene_column: str | None, origin: str) -> CellColumn:
    genes = _gene_names(var, gene_column, origin)
    return column.with_genes(genes, partial(_var_columns, var, gene_column, origin))


def _genes_alone(adata: Any, gene_column: str | None, origin: str) -> CellColumn:
    no_cells = array_column(np.empty((0, adata.n_vars), np.float32), origin)
    return _with_genes(no_cells, adata.var, gene_column, origin)


def _cell_names(adata: Any, origin: str) -> CellColumn:
    names = array_column(np.array(texts(adata.obs_names), object), origin)
    return names.as_index(_index_name(adata.obs))


def _matrix(adata: Any, field: str, gene_column: str | None, origin: str) -> CellColumn:
    var = (adata.raw if field == "raw/X" else adata).var
    named = partial(_with_genes, var=var, gene_column=gene_column, origin=origin)
    if field.startswith("layers/"):
        return named(_array(adata.layers[field.removeprefix("layers/")], origin))
    # A view of a backed object would read its whole X when asked for it.
    whole = adata._adata_ref if adata.isbacked and adata.is_view else adata
    matrix = whole.raw.X if field == "raw/X" else whole.X
    column = _array(matrix, origin)
    if whole is adata:
        return named(column)

    rows = np.atleast_1d(np.arange(whole.n_obs)[adata._oidx]).ravel()
    column = CellColumn.of_field(_core.dataset_of([(field, column)]).take(rows), field)
    every = np.arange(matrix.shape[1])
    picked = every if field == "raw/X" else np.atleast_1d(every[adata._vidx]).ravel()
    if np.array_equal(picked, every):
        return named(column)
    if len(np.unique(picked)) < len(picked):
        raise ValueError(f"{origin}: a view of a backed object cannot repeat a gene")
    return named(column.pick_genes(picked, _gene_names(var, gene_column, origin)))


def _aligned(mapping: Any, key: str, origin: str) -> CellColumn:
    return _array(mapping[key], origin)


def has_matrix(adata: Any) -> bool:
    whole = adata._adata_ref if adata.is_view else adata
    return "X" in whole.file if whole.isbacked else whole.X is not None


def _ambiguous(origin: str) -> CellColumn:
    raise TypeError(f"{origin}: several columns have this name; rename all but one")


def _add_column(makers: dict[str, _Maker], field: str, series: Any) -> None:
    makers[field] = _ambiguous if field in makers else partial(series_column, series)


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
        if is_nullable(series):
            unlisted[f"obs/{key}/values"] = partial(stored_values, series)
            unlisted[f"obs/{key}/mask"] = partial(stored_mask, series)
    makers["obs_names"] = partial(_cell_names, adata)
    unlisted[_core.GENES_ENTRY] = partial(_genes_alone, adata, gene_column)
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

    The options are `genes`, `gene_column`, `duplicate_genes`, `gene_mask`, `join_obs` and
    `source_field`, as for `open`.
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
    return Dataset(native, partial(from_anndata, named, wanted, **frozen(options)))
