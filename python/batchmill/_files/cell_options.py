"""The options of `open` that belong to the single-cell formats."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypedDict

from batchmill import _core
from batchmill._arguments import choice, names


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
    rule = _core.GeneJoin
    if isinstance(genes, str):
        return choice("genes", genes, {"same": rule.SAME, "inner": rule.INNER, "outer": rule.OUTER})
    # A set's order differs between processes, and an iterator could not open the files again.
    if isinstance(genes, Iterator | set | frozenset):
        raise TypeError(f"expected a list of names for genes, found a {type(genes).__name__}")
    return names("genes", genes)


def native_cell_options(options: Mapping[str, Any]) -> _core.CellOptions:
    native = _core.CellOptions()
    native.genes = _genes(options.get("genes", "same"))
    policy = _core.DuplicateGenes
    native.duplicate_genes = choice(
        "duplicate_genes",
        options.get("duplicate_genes", "error"),
        {"error": policy.ERROR, "first": policy.FIRST, "sum": policy.SUM},
    )
    native.join_obs = choice(
        "join_obs",
        options.get("join_obs", "inner"),
        {"inner": _core.ObsJoin.INNER, "outer": _core.ObsJoin.OUTER},
    )
    native.gene_mask = bool(options.get("gene_mask"))
    for name in ("gene_column", "source_field", "modality", "genome"):
        if (text := options.get(name)) is not None:
            if not isinstance(text, str):
                raise TypeError(f"expected a name for {name}, found {text!r}")
            setattr(native, name, text)
    return native
