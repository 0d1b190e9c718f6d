"""What `select_genes` takes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from batchmill import _arguments, _core
from batchmill._messages import shown


def names_or_mask(genes: Any, own: list[str] | None) -> list[str] | list[bool]:
    """A copy of the choice that pickles. `own` names the genes that a mask is over."""
    if isinstance(genes, str | set | frozenset):
        return _arguments.names("genes", genes)
    items = list(genes.tolist() if hasattr(genes, "tolist") else genes) if _is_list(genes) else None
    if items is not None and all(isinstance(item, str) for item in items):
        return [str(item) for item in items]
    # Integers are refused: they could be positions as well as Entrez ids.
    if items is None or not all(isinstance(item, bool | np.bool_) for item in items):
        raise TypeError(f"expected names of genes or a mask of booleans, found {shown(genes)}")
    labels = genes.index.tolist() if hasattr(genes, "iloc") else []
    is_named = own and len(labels) == len(own) and all(isinstance(one, str) for one in labels)
    if is_named and labels != own:
        raise ValueError(
            "the index of the mask is not the genes in their order; pass mask.index[mask] to "
            "select by name, or mask.to_numpy() to select by position"
        )
    return [bool(item) for item in items]


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1


def selected(dataset: _core.Dataset, genes: list[Any]) -> _core.Dataset:
    is_mask = bool(genes) and isinstance(genes[0], bool)
    return _core.mask_genes(dataset, genes) if is_mask else _core.select_genes(dataset, genes)
