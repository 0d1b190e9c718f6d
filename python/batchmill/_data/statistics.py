"""Figures about a whole field, and the genes that vary most."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from batchmill import _arguments, _core
from batchmill._loading.mapping import split_maps
from batchmill._loading.options import split_transforms
from batchmill._messages import shown
from batchmill._transforms.base import Transform
from batchmill._transforms.image_arguments import Channels, native_channels

if TYPE_CHECKING:
    from batchmill._data.dataset import Dataset

_SPAN = 0.3
# A parabola needs more points than this under the span, and scikit-misc may crash on fewer.
_FEWEST_GENES = 14


def pass_options(
    ds: Dataset,
    transforms: Iterable[Transform],
    memory: int | str,
    threads: int | None,
    progress: bool | None,
) -> _core.PassOptions:
    maps, others = split_maps(transforms)
    if maps:
        raise TypeError("statistics take only the transforms of single fields, found a Map")
    native, callables = split_transforms(others)
    if callables:
        raise TypeError(f"statistics take only batchmill's transforms, found {shown(callables[0])}")
    options = _core.PassOptions()
    fitted = [one for each in native for one in each._fitted_to(ds._native)]
    options.transforms = [one for each in fitted for one in each._natives()]
    options.memory = _arguments.byte_count("memory", memory)
    if threads is not None:
        options.threads = _arguments.small_integer("threads", threads)
    if progress is not None:
        options.progress = bool(progress)
    return options


def statistics(
    ds: Dataset,
    field: str,
    by: str | None,
    per: str,
    channels: Channels,
    options: _core.PassOptions,
) -> dict[str, NDArray[Any]]:
    _arguments.text(field, "the name of a field")
    if by is not None:
        _arguments.text(by, "the name of a field for by")
    kinds = {"element": _core.Per.ELEMENT, "channel": _core.Per.CHANNEL, "row": None}
    kind = _arguments.choice("per", per, kinds)
    if channels is not None and per != "channel":
        raise ValueError('channels needs per="channel"')
    if kind is not None:
        return _core.statistics(ds._native, field, by, kind, native_channels(channels), options)
    if by is not None:
        raise ValueError('per="row" gives figures for each row, so it takes no by')
    return _core.row_statistics(ds._native, field, options)


def _loess_module() -> Any:
    try:
        return importlib.import_module("skmisc.loess")
    except ImportError as error:
        raise ModuleNotFoundError(
            'flavor="seurat_v3" needs scikit-misc for its loess fit: pip install scikit-misc',
            name="skmisc",
        ) from error


def _loess(x: list[float], y: list[float]) -> list[float]:
    advice = 'use more genes, larger batches or flavor="seurat"'
    if len(x) < _FEWEST_GENES:
        raise ValueError(f"only {len(x)} genes vary, which is too few to fit a trend; {advice}")
    model = _loess_module().loess(np.array(x), np.array(y), span=_SPAN, degree=2)
    try:
        model.fit()
    except ValueError as error:
        raise ValueError(
            "the loess fit of variances to means failed, as it does when many genes have the same "
            f"few counts; leave out the rarest genes, or {advice}"
        ) from error
    return list(model.outputs.fitted_values)


def highly_variable_genes(
    ds: Dataset,
    n: int,
    flavor: Literal["seurat_v3", "seurat"] = "seurat_v3",
    field: str = "X",
    batch: str | None = None,
    *,
    transforms: Iterable[Transform] = (),
    memory: int | str = "2GiB",
    threads: int | None = None,
    progress: bool | None = None,
) -> list[str]:
    """The names of the `n` most variable genes, as scanpy picks them, in the field's order.

    Args:
        ds: The cells, which are read in passes and never held.
        n: scanpy's `n_top_genes`.
        flavor: "seurat_v3" is for counts; it takes two passes and needs scikit-misc. "seurat" is
            for log-normalised values, which `transforms` can make from counts.
        field: A matrix with names for its genes.
        batch: A field of labels. Genes are ranked within each label's cells, and the ranks merged.

    The other arguments are those of `Dataset.statistics`.
    """
    native = getattr(ds, "_native", None)
    if not isinstance(native, _core.Dataset):
        raise TypeError(f"expected a batchmill dataset, found {type(ds).__name__}")
    kind = _arguments.member("flavor", flavor, _core.GeneFlavor)
    if flavor == "seurat_v3":
        _loess_module()  # Not only after a pass of an hour.
    if batch is not None:
        _arguments.text(batch, "the name of a field for batch")
    return _core.highly_variable_genes(
        native,
        _arguments.integer("n", n, 1),
        kind,
        _arguments.text(field, "the name of a field"),
        batch,
        _loess,
        pass_options(ds, transforms, memory, threads, progress),
    )
