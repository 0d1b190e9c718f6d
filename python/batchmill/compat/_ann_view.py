"""Some cells and genes of an AnnCollection."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from batchmill._arguments import optional_module
from batchmill._messages import shown
from batchmill.compat._ann_convert import check_convert, converters_for, has_only_default
from batchmill.compat._ann_index import Batches, axes_of, positions

if TYPE_CHECKING:
    from batchmill.compat._ann_collection import AnnCollection


class AttributeView(Mapping[str, Any]):
    """The `obs`, `obsm` or `layers` of a view. An entry is read when it is asked for."""

    def __init__(self, view: AnnCollectionView, attribute: str, keys: list[str]) -> None:
        self._view = view
        self._attribute = attribute
        self._keys = keys

    def __getitem__(self, key: str, use_convert: bool = True) -> Any:
        if key not in self._keys:
            raise KeyError(f"there is no {key!r} in {self._attribute}, only {shown(self._keys)}")
        return self._view._get(self._attribute, key, use_convert)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def keys(self) -> Any:
        """A list, as in anndata."""
        return list(self._keys)

    def to_dict(
        self, keys: Iterable[str] | None = None, use_convert: bool = True
    ) -> dict[str, Any]:
        return {key: self.__getitem__(key, use_convert) for key in (self if keys is None else keys)}

    @property
    def df(self) -> Any:
        """`obs` as a data frame, not converted. None for the other attributes."""
        if self._attribute != "obs":
            return None
        columns = {key: column.array for key, column in self.to_dict(use_convert=False).items()}
        return pd.DataFrame(columns, index=self._view.obs_names)

    def __repr__(self) -> str:
        return f"<{self._attribute} of a view: {', '.join(map(repr, self._keys))}>"


class Cells(Batches):
    """What a collection and its views have in common."""

    @property
    def convert(self) -> Any:
        """What views apply to their values: a callable, or a dict of them by attribute and key."""
        return self._convert

    @convert.setter
    def convert(self, value: Any) -> None:
        self._convert = check_convert(value)

    @property
    def shape(self: Any) -> tuple[int, int]:
        return self.n_obs, self.n_vars

    def __len__(self) -> int:
        return self.shape[0]

    def _described(self: Any, more: str) -> str:
        lines = [f"{type(self).__name__} of {self.n_obs} cells by {self.n_vars} genes{more}"]
        lines += [f"{name}: {str(keys)[1:-1]}" for name, keys in self.attrs_keys.items() if keys]
        return "\n    ".join(lines)


class AnnCollectionView(Cells):
    """What indexing an AnnCollection gives, and what an AnnLoader yields."""

    def __init__(
        self,
        reference: AnnCollection,
        rows: NDArray[np.int64],
        genes: NDArray[np.int64] | None,
        convert: Any,
    ) -> None:
        self.reference = reference
        self.oidx = rows
        """The cells' positions in the collection."""
        self._genes = genes
        self.convert = convert
        # Matrices that have been read, over all genes. A loader fills it ahead of time, and wants
        # to hear of any other that is asked for.
        self._read: dict[str, Any] = {}
        self._on_miss: Callable[[str], None] | None = None

    @property
    def X(self) -> Any:
        return self._get("X", None, True) if self.reference._has_x else None

    @property
    def obs(self) -> AttributeView | None:
        return self._attribute("obs")

    @property
    def obsm(self) -> AttributeView | None:
        return self._attribute("obsm")

    @property
    def layers(self) -> AttributeView | None:
        return self._attribute("layers")

    @property
    def obs_names(self) -> Any:
        return self.reference.obs_names[self.oidx]

    @property
    def var_names(self) -> Any:
        names = self.reference.var_names
        return names if self._genes is None else names[self._genes]

    @property
    def n_obs(self) -> int:
        return len(self.oidx)

    @property
    def n_vars(self) -> int:
        return len(self.reference.var_names if self._genes is None else self._genes)

    @property
    def attrs_keys(self) -> dict[str, list[str]]:
        return self.reference.attrs_keys

    @property
    def has_backed(self) -> bool:
        matrices = self.reference._matrices
        return any(matrices.parts[number].is_backed for number in matrices.parts_of(self.oidx))

    def __getitem__(self, index: Any) -> AnnCollectionView:
        cells, genes = axes_of(index)
        chosen = positions(cells, self.n_obs, lambda: self.obs_names)
        picked = self._genes
        if not (isinstance(genes, slice) and genes == slice(None)):
            picked = positions(genes, self.n_vars, lambda: self.var_names)
            picked = picked if self._genes is None else self._genes[picked]
        view = AnnCollectionView(self.reference, self.oidx[chosen], picked, self.convert)
        view._read = {field: values[chosen] for field, values in self._read.items()}
        return view

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_on_miss": None}

    def __repr__(self) -> str:
        return self._described("")

    def to_adata(self, ignore_X: bool = False, ignore_layers: bool = False) -> Any:
        """These cells as an AnnData object in memory. Converters are not applied."""
        anndata = optional_module("anndata", "to_adata()")
        obs, obsm, layers = self.obs, self.obsm, None if ignore_layers else self.layers
        return anndata.AnnData(
            self._get("X", None, False) if self.reference._has_x and not ignore_X else None,
            obs=pd.DataFrame(index=self.obs_names) if obs is None else obs.df,
            var=pd.DataFrame(index=self.var_names),
            obsm=None if obsm is None else obsm.to_dict(use_convert=False),
            layers=None if layers is None else layers.to_dict(use_convert=False),
        )

    def _attribute(self, name: str) -> AttributeView | None:
        keys = self.attrs_keys[name]
        is_absent = not keys and name in self.reference._lazy_keys
        return None if is_absent else AttributeView(self, name, keys)

    def _get(self, attribute: str, key: str | None, use_convert: bool) -> Any:
        field = attribute if key is None else f"{attribute}/{key}"
        convert = self.convert if use_convert else None
        values = None if key is None else self.reference._rows_in_memory(attribute, key, self.oidx)
        if values is None:
            values = self._matrix(field, any_form=has_only_default(convert, field))
            if self._genes is not None and attribute != "obsm":
                values = values[:, self._genes]
            elif attribute != "X" and convert is not None and not has_only_default(convert, field):
                values = values.copy()  # A converter may work in place.
        for converter in converters_for(convert, field):
            values = converter(values)
        return values

    def _matrix(self, field: str, any_form: bool) -> Any:
        matrices = self.reference._matrices
        if field not in self._read:
            self._read[field] = matrices.read(field, self.oidx)
            if self._on_miss:
                self._on_miss(field)
        values = self._read[field]
        # The default converter makes everything dense but bools, which it leaves as they are.
        if not any_form or values.dtype == bool:
            values = matrices.as_stored(field, values)
        return matrices.typed(field, values, self.oidx)
