"""The options of `open` that belong to the single-cell formats."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypedDict

from batchmill import _core
from batchmill._arguments import member, names, text


class JoinOptions(TypedDict, total=False):
    """How several files or AnnData objects become one dataset."""

    genes: str | Iterable[str]
    gene_column: str | None
    duplicate_genes: Literal["error", "first", "sum"]
    gene_mask: bool
    join_obs: Literal["inner", "outer"]
    source_field: str | None


class CellOptions(JoinOptions, total=False):
    modality: str | None
    genome: str | None


def _genes(genes: Any) -> _core.GeneJoin | list[str]:
    if isinstance(genes, str):
        return member("genes", genes, _core.GeneJoin)
    # A set's order differs between processes, and an iterator could not open the files again.
    if isinstance(genes, Iterator | set | frozenset):
        raise TypeError(f"expected a list of names for genes, found a {type(genes).__name__}")
    return names("genes", genes)


def native_cell_options(options: Mapping[str, Any]) -> _core.CellOptions:
    native = _core.CellOptions()
    native.genes = _genes(options.get("genes", "same"))
    policy = options.get("duplicate_genes", "error")
    native.duplicate_genes = member("duplicate_genes", policy, _core.DuplicateGenes)
    native.join_obs = member("join_obs", options.get("join_obs", "inner"), _core.ObsJoin)
    native.gene_mask = bool(options.get("gene_mask"))
    for name in ("gene_column", "source_field", "modality", "genome"):
        if (given := options.get(name)) is not None:
            setattr(native, name, text(given, f"a name for {name}"))
    return native
