"""A stand-in for `anndata.experimental.AnnCollection`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from batchmill._arguments import choice
from batchmill._data.anndata import is_anndata
from batchmill._data.series import is_frame
from batchmill.compat._ann_index import Batches, axes_of, positions
from batchmill.compat._ann_matrices import Matrices, shared_columns
from batchmill.compat._ann_parts import Part, files_in, is_path, join_frames, part_of
from batchmill.compat._ann_view import AnnCollectionView, Cells


def _listed(adatas: Any, keys: Iterable[Any] | None) -> tuple[list[Any], list[Any]]:
    if isinstance(adatas, Mapping):
        if keys is not None:
            raise TypeError("give the keys either in a mapping or as keys=, not both")
        keys, adatas = list(adatas), adatas.values()
    if is_path(adatas):
        adatas = files_in(adatas)
    items = [adatas] if is_anndata(adatas) else list(adatas)
    names = [str(number) for number in range(len(items))] if keys is None else list(keys)
    if not items:
        raise ValueError("expected at least one AnnData object or path")
    if len(names) != len(items):
        raise ValueError(f"expected a key for each of {len(items)} objects, found {len(names)}")
    return items, names


def _shared_genes(parts: Sequence[Part], join_vars: str | None) -> Any:
    """None if all parts have the same genes."""
    lists = list({id(part.var_names): part.var_names for part in parts}.values())
    if all(lists[0].equals(names) for names in lists[1:]):
        return None
    if join_vars is None:
        raise ValueError(
            "the objects have different variables; use join_vars='inner' for those that all have"
        )
    return reduce(lambda kept, names: kept[kept.isin(names)], lists[1:], lists[0].unique())


def _in_all(keys: Sequence[Iterable[Any]]) -> list[Any]:
    others = [set(own) for own in keys[1:]]
    return [key for key in keys[0] if all(key in own for own in others)]


class AnnCollection(Cells):
    """AnnData objects or files, joined along the cells without copying their matrices.

    Args:
        adatas: A list or dict of AnnData objects or paths, or one path, glob or folder.
        join_obs: "inner" or "outer" joins the `obs` columns into this object's `obs`. With None,
            views offer the columns that all objects have, and `obs` holds only `label`.
        join_obsm: "inner" copies the shared `obsm` entries into this object's `obsm`. With None,
            views read them on demand.
        join_vars: "inner" keeps the genes that all objects have. With None they must be the same.
        label: The name of an `obs` column for each cell's key.
        keys: A name for each object. By default a dict's keys, or "0", "1" and so on.
        index_unique: Joins each cell's name to its key with this text between them.
        convert: What views apply to their values: a callable, or a dict of them by attribute and
            then by key, such as `{"X": f, "obs": {"donor": g}}`.
        harmonize_dtypes: Whether every view has the dtypes that suit all the objects.
        indices_strict: Has no effect: rows always come in the order asked for.
    """

    def __init__(
        self,
        adatas: Any,
        join_obs: str | None = "inner",
        join_obsm: str | None = None,
        join_vars: str | None = None,
        label: str | None = None,
        keys: Iterable[Any] | None = None,
        index_unique: str | None = None,
        convert: Any = None,
        harmonize_dtypes: bool = True,
        indices_strict: bool = True,
    ) -> None:
        choice("join_obs", join_obs, dict.fromkeys(["inner", "outer", None]))
        choice("join_obsm", join_obsm, dict.fromkeys(["inner", None]))
        choice("join_vars", join_vars, dict.fromkeys(["inner", None]))
        self.convert = convert
        self.indices_strict = indices_strict
        self.adatas, keys = _listed(adatas, keys)
        parts = self._parts = [part_of(item) for item in self.adatas]
        self._has_x = all(part.has_x for part in parts)
        self._harmonize = harmonize_dtypes

        genes = _shared_genes(parts, join_vars)
        self.var_names = parts[0].var_names if genes is None else genes
        self._matrices = Matrices(parts, None if genes is None else list(genes), harmonize_dtypes)
        self.limits: list[int] = self._matrices.ends.tolist()

        numbers = np.repeat(np.arange(len(parts)), [len(part.obs) for part in parts])
        names = [part.obs.index for part in parts]
        if index_unique is not None:
            names = [own + f"{index_unique}{key}" for own, key in zip(names, keys, strict=True)]
        self.obs_names = names[0].append(names[1:])
        if not self.obs_names.is_unique:
            warnings.warn(
                "Observation names are not unique; index_unique='-' would make them so",
                stacklevel=2,
            )

        shapes = [part.obsm.items() for part in parts]
        # The attributes that views read from the parts, and not from this object.
        self._lazy_keys = {
            "obs": _in_all([part.obs.columns for part in parts]),
            "obsm": [key for key, _ in _in_all(shapes)],
            "layers": _in_all([part.layers for part in parts]),
        }
        self._obsm_frames: dict[str, Any] = {}
        self._obs = pd.DataFrame(index=self.obs_names)
        if join_obs is not None:
            del self._lazy_keys["obs"]
            self._obs = join_frames([part.obs for part in parts], join_obs, self.obs_names)
        if label is not None:
            self._obs[label] = pd.Categorical.from_codes(numbers, categories=keys)
        self._obsm: Any = None
        if join_obsm is not None:
            self._obsm = self._copy_obsm()
            del self._lazy_keys["obsm"]

    @property
    def obs(self) -> Any:
        """The columns that `join_obs` joined, and `label`."""
        return self._obs

    @property
    def obsm(self) -> Any:
        """None unless `join_obsm` is "inner"."""
        return self._obsm

    @property
    def n_obs(self) -> int:
        return self.limits[-1]

    @property
    def n_vars(self) -> int:
        return len(self.var_names)

    @property
    def has_backed(self) -> bool:
        return any(part.is_backed for part in self._parts)

    @property
    def attrs_keys(self) -> dict[str, list[str]]:
        """The keys that views offer in `obs`, `obsm` and `layers`."""
        own = {"obs": self._obs.columns, "obsm": self._obsm or ()}
        return {name: list(keys) for name, keys in (own | self._lazy_keys).items()}

    def __getitem__(self, index: Any) -> AnnCollectionView:
        """A view, by position, slice, mask or name; a second index picks genes."""
        cells, genes = axes_of(index)
        rows = positions(cells, self.n_obs, lambda: self.obs_names)
        return AnnCollectionView(self, rows, None, self.convert)[:, genes]

    def __repr__(self) -> str:
        return self._described(f", from {len(self._parts)} objects")

    def lazy_attr(self, attr: str, key: str | None = None) -> LazyAttrData:
        """`X`, or an entry of `obs`, `obsm` or `layers`, as an array that is read when indexed."""
        return LazyAttrData(self, attr, key)

    def to_adata(self) -> Any:
        """An AnnData object with `obs` and `obsm`, and neither `X` nor layers."""
        adata = self[:].to_adata(ignore_X=True, ignore_layers=True)
        for name in self._obs.columns.difference(adata.obs.columns, sort=False):
            adata.obs[name] = self._obs[name].array.copy()
        return adata

    @cached_property
    def _inner_obs(self) -> Any:
        return join_frames([part.obs for part in self._parts], "inner", self.obs_names)

    def _obsm_frame(self, key: str) -> Any:
        if key not in self._obsm_frames:
            frames = [part.frame(key) for part in self._parts]
            is_framed = [frame is not None for frame in frames]
            if any(is_framed) and not all(is_framed):
                raise ValueError(f"obsm[{key!r}] is a data frame in only some of the objects")
            joined = join_frames(frames, "inner", self.obs_names) if all(is_framed) else None
            self._obsm_frames[key] = joined
        return self._obsm_frames[key]

    def _copy_obsm(self) -> dict[str, Any]:
        obsm = {}
        for key in _in_all([part.obsm for part in self._parts]):
            frame = self._obsm_frame(key)
            obsm[key] = shared_columns(self._parts, key) if frame is None else frame
        return obsm

    def _rows_in_memory(self, attribute: str, key: str, rows: NDArray[np.int64]) -> Any:
        """Rows of an entry that pandas or this object holds. None for one of the matrices."""
        if attribute == "layers":
            return None
        if attribute == "obsm":
            whole = self._obsm_frame(key) if self._obsm is None else self._obsm[key]
            return whole.iloc[rows] if is_frame(whole) else None if whole is None else whole[rows]
        if "obs" not in self._lazy_keys:
            return self._obs[key].iloc[rows]
        if not self._harmonize and len(numbers := self._matrices.parts_of(rows)) == 1:
            own = self._parts[numbers[0]].obs[key]
            return own.iloc[rows - self.limits[numbers[0]] + len(own)].set_axis(
                self.obs_names[rows]
            )
        return self._inner_obs[key].iloc[rows]


class LazyAttrData(Batches):
    """One attribute of a collection, or one entry of it."""

    def __init__(self, adset: AnnCollection, attr: str, key: str | None = None) -> None:
        self.adset = adset
        self.attr = attr
        self.key = key

    def __getitem__(self, index: Any) -> Any:
        has_genes = self.attr in ("X", "layers")
        cells, columns = axes_of(index)
        values = getattr(self.adset[index if has_genes else cells], self.attr)
        values = values if self.key is None else values[self.key]
        if has_genes or (isinstance(columns, slice) and columns == slice(None)):
            return values
        return (values.iloc if is_frame(values) else values)[:, columns]

    @property
    def shape(self) -> Any:
        if self.attr == "obs":
            return (len(self.adset),)
        if self.attr == "obsm":
            return None if self.key is None else (len(self.adset), *self[:1].shape[1:])
        return self.adset.shape

    @property
    def ndim(self) -> int:
        return len(self.shape or ())

    @property
    def dtype(self) -> Any:
        return getattr(self[:1], "dtype", None)


def is_foreign(value: Any) -> bool:
    """Whether it is one of anndata's own collections or views."""
    kinds = type(value).__mro__
    names = {kind.__name__ for kind in kinds if kind.__module__.startswith("anndata.")}
    return bool(names & {"AnnCollection", "AnnCollectionView"})


def adopt(foreign: Any) -> AnnCollection | AnnCollectionView:
    """Ours with the same cells, annotations and converters as one of anndata's."""
    theirs = getattr(foreign, "reference", foreign)
    joined = theirs._attrs
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Observation names are not unique")
        ours = AnnCollection(
            theirs.adatas,
            join_obs=None,
            join_vars="inner",
            convert=foreign.convert,
            harmonize_dtypes=theirs._dtypes is not None,
        )
    ours.obs_names, ours._obs = theirs.obs_names, theirs.obs
    if "obsm" in joined:
        ours._obsm = theirs.obsm
    for attribute in joined:
        del ours._lazy_keys[attribute]
    if foreign is theirs and ours.var_names.equals(theirs.var_names):
        return ours
    rows = getattr(foreign, "oidx", slice(None))
    return ours[rows] if ours.var_names.equals(foreign.var_names) else ours[rows, foreign.var_names]
