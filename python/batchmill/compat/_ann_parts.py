"""The members of an AnnCollection: AnnData objects and files, behind one interface."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pandas as pd

from batchmill._core import FormatError
from batchmill._data.anndata import from_anndata, has_matrix, is_anndata
from batchmill._data.dataset import Dataset
from batchmill._data.series import is_frame
from batchmill._files.open import open as open_files
from batchmill.compat._ann_labels import admit_new_labels


class ObjectPart:
    """An AnnData object, in memory or backed."""

    def __init__(self, adata: Any) -> None:
        self.source = adata
        self.obs = adata.obs
        self.var_names = adata.var_names
        self.is_backed = bool(adata.isbacked)
        self.has_x = has_matrix(adata)
        self.layers = [key for key in adata.layers if key is not None]
        # The shape of one row.
        self.obsm = {key: tuple(value.shape[1:]) for key, value in adata.obsm.items()}

    def frame(self, key: str) -> Any:
        """An `obsm` entry if it is a data frame, else None."""
        value = self.source.obsm[key]
        return value if is_frame(value) else None

    def dataset(self, field: str) -> Dataset:
        return from_anndata(self.source, [field])

    def is_on_disk(self, field: str) -> bool:
        return self.is_backed and field == "X"

    def holds_sparse_array(self, field: str) -> bool:
        """Whether the field is one of SciPy's sparse arrays, whose `*` differs from a matrix's."""
        if self.is_on_disk(field):
            return False
        attribute, _, key = field.partition("/")
        value = getattr(self.source, attribute)
        return any(
            kind.__name__ == "sparray" for kind in type(value[key] if key else value).__mro__
        )


@lru_cache(maxsize=8)
def _shared_index(names: tuple[str, ...]) -> Any:
    return pd.Index(names, dtype=object)


def _read_frame(dataset: Dataset, group: str, index: Any) -> Any:
    view = dataset.select(group)
    columns = {}
    for name, values in view[:].items():
        field = view.schema[name]
        if field.categories is not None:
            values = pd.Categorical.from_codes(values, field.categories, field.ordered)
        columns[name.removeprefix(group + "/")] = list(values) if field.shape else values
    return pd.DataFrame(columns, index=index)


def _open_with_x(path: Any, groups: list[str]) -> Dataset:
    try:
        return open_files(path, ["X", *groups])
    except KeyError:
        return open_files(path, groups)


class FilePart:
    """A file of any single-cell format. Only its `obs` and its names are read at first."""

    is_backed = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.source = path
        try:
            self._dataset = _open_with_x(path, ["obs_names", "obs", "layers", "obsm"])
        except FormatError as error:
            self._dataset = _open_with_x(path, ["obs_names", "obs", "layers"])
            warnings.warn(f"left out obsm: {error}", stacklevel=2)
        # The dataset's `schema` would keep a list of the genes for each file.
        fields = {field.name: field for field in self._dataset._native.fields()}
        self.has_x = "X" in fields
        self.layers = [name[7:] for name in fields if name.startswith("layers/")]
        self.obsm: dict[str, tuple[int, ...]] = {}
        self._frames = set()
        for name in (name for name in fields if name.startswith("obsm/")):
            key, _, column = name[5:].partition("/")
            if column:
                self._frames.add(key)
                self.obsm[key] = (self.obsm.get(key, (0,))[0] + 1,)
            else:
                self.obsm[key] = tuple(fields[name].shape)

        matrices = [
            field for name, field in fields.items() if name.split("/")[0] in ("X", "layers")
        ]
        genes = (matrices[0].columns or range(matrices[0].shape[0])) if matrices else ()
        self.var_names = _shared_index(tuple(map(str, genes)))
        index = pd.Index(self._dataset.select("obs_names")[:]["obs_names"], dtype=object)
        has_obs = any(name.startswith("obs/") for name in fields)
        self.obs = (
            _read_frame(self._dataset, "obs", index) if has_obs else pd.DataFrame(index=index)
        )

    def frame(self, key: str) -> Any:
        if key not in self._frames:
            return None
        return _read_frame(self._dataset, f"obsm/{key}", self.obs.index)

    def dataset(self, field: str) -> Dataset:
        return self._dataset.select(field)

    def is_on_disk(self, field: str) -> bool:
        return True

    def holds_sparse_array(self, field: str) -> bool:
        return False


Part = ObjectPart | FilePart


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def part_of(item: Any) -> Part:
    if is_path(item):
        return FilePart(item)
    if is_anndata(item):
        return ObjectPart(item)
    raise ValueError(f"expected AnnData objects or paths, found {type(item).__name__}")


def files_in(path: Any) -> list[Any]:
    """The files that a path, glob or folder stands for."""
    if os.path.isfile(path) or "://" in os.fsdecode(path):
        return [path]
    return open_files(path, "obs_names", source_field="file").schema["file"].categories or []


def _shared_categories(columns: list[Any]) -> Any:
    """One categorical type for columns of which some are categorical, or None."""
    types = [column.dtype for column in columns if isinstance(column.dtype, pd.CategoricalDtype)]
    if not types:
        return None
    labels: dict[Any, None] = {}
    for column in columns:
        is_coded = isinstance(column.dtype, pd.CategoricalDtype)
        labels.update(
            dict.fromkeys(column.cat.categories if is_coded else column.dropna().unique())
        )
    if all(list(kind.categories) == list(labels) and kind == types[0] for kind in types):
        return types[0]
    return pd.CategoricalDtype(list(labels))


def join_frames(frames: Sequence[Any], how: str, index: Any) -> Any:
    """The rows of each frame in turn. Where pandas would fall back on strings, categories unite."""
    joined = pd.concat(frames, join=how, ignore_index=True)
    for name in joined.columns:
        if not isinstance(joined[name].dtype, pd.CategoricalDtype):
            shared = _shared_categories([frame[name] for frame in frames if name in frame])
            if shared is not None:
                joined[name] = admit_new_labels(joined[name].astype(shared).array)
    joined.index = index
    return joined
