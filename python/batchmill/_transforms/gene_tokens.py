"""Cells as tokens."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from batchmill import _core
from batchmill._arguments import integer, number, text
from batchmill._messages import shown
from batchmill._transforms.base import Transform

_T = TypeVar("_T")


def _by_gene(name: str, given: Any, check: Callable[[str, Any], _T]) -> dict[str, _T]:
    """A plain copy, so that later changes to `given` do not reach a loader."""
    if not hasattr(given, "items"):
        raise TypeError(f"expected a mapping from gene names for {name}, found {shown(given)}")
    copy: dict[str, _T] = {}
    for gene, value in given.items():
        gene = str(text(gene, f"gene names as the keys of {name}"))
        if gene in copy:
            raise ValueError(f"{name} has the gene {gene!r} twice")
        copy[gene] = check(f"{name}[{gene!r}]", value)
    return copy


def _token(name: str, value: Any) -> int | None:
    return None if value is None else integer(name, value)


@dataclass(frozen=True)
class _GeneTokens(Transform):
    ids: Mapping[str, int] = dataclasses.field(repr=False, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "ids", _by_gene("ids", self.ids, integer))
        super().__post_init__()


@dataclass(frozen=True)
class RankGenes(_GeneTokens):
    """Replace a matrix with ragged `input_ids`, as Geneformer reads cells.

    They are the ids of a cell's non-zero genes by falling value / median, with ties in the order of
    the genes. `TokenBudget` and `Pack` work on them.

    Args:
        field: A sparse or dense matrix with names for its genes.
        ids: Each gene's token, by name: a dict or a pandas Series. Other genes are left out.
        medians: What each gene's values are divided by. A gene with none, or NaN, is left out.
        max_length: The most tokens of a cell, with `first` and `last`.
        first: A token to put before the genes.
        last: A token to put after them.
    """

    medians: Mapping[str, float] | None = dataclasses.field(default=None, repr=False, hash=False)
    max_length: int = 2048
    first: int | None = None
    last: int | None = None

    def __post_init__(self) -> None:
        if self.medians is not None:
            object.__setattr__(self, "medians", _by_gene("medians", self.medians, number))
        super().__post_init__()

    def _native_for(self, field: str) -> _core.Transform:
        return _core.rank_genes(
            field,
            self.ids,
            self.medians,
            integer("max_length", self.max_length),
            _token("first", self.first),
            _token("last", self.last),
        )


@dataclass(frozen=True)
class BinGenes(_GeneTokens):
    """Replace a matrix with ragged `input_ids` and `values`, as scGPT reads cells.

    They are the ids of a cell's non-zero genes, in the order of the genes, and each one's quantile
    bin within that cell. A value that equals several quantiles gets one of their bins at random.
    `TokenBudget` and `Pack` work on them.

    Args:
        field: A sparse or dense matrix with names for its genes.
        ids: Each gene's token, by name: a dict or a pandas Series. Other genes are left out.
        bins: Genes get the bins from 1 to `bins - 1`.
        max_length: The most tokens of a cell, with `first`. A cell with more genes gives a random
            sample of them, after binning.
        first: A token to put before the genes. Its bin is 0.
    """

    bins: int = 51
    max_length: int = 1200
    first: int | None = None

    def _native_for(self, field: str) -> _core.Transform:
        return _core.bin_genes(
            field,
            self.ids,
            integer("bins", self.bins),
            integer("max_length", self.max_length),
            _token("first", self.first),
        )
