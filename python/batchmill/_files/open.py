"""Opening files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal, Unpack

from batchmill import _arguments, _core
from batchmill._data.dataset import Dataset
from batchmill._data.schema import Schema
from batchmill._files.cell_options import CellOptions, native_cell_options
from batchmill._files.sources import Sources, listed, native_sources, portable, take_own_options
from batchmill._files.table_options import TableOptions, plain_lists, set_table_options
from batchmill._files.token_options import TokenOptions, set_token_options
from batchmill._loading.options import DiskCache
from batchmill._messages import shown


class OpenOptions(CellOptions, TableOptions, TokenOptions, total=False):
    split: str | None
    allow_outside_links: bool
    requester_pays: bool
    cache: DiskCache | None
    like: Dataset | Schema | None
    unseen: Literal["error", "missing"]


def _schema_of(like: object) -> Schema:
    if not isinstance(like, Dataset | Schema):
        hint = "; read a dict with bm.Schema.from_dict" if isinstance(like, dict) else ""
        raise TypeError(f"expected a dataset or schema for like, found {type(like).__name__}{hint}")
    return like.schema if isinstance(like, Dataset) else like


def frozen(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options for a pickle. It needs no file of `like`, and later changes do not reach it."""
    return {name: _copied(value) for name, value in options.items()}


def _copied(value: Any) -> Any:
    if isinstance(value, Dataset | Schema):
        return _schema_of(value)
    if isinstance(value, Mapping):
        return frozen(value)
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes | tuple)
    return list(value) if is_list and getattr(value, "ndim", 1) > 0 else value


def _listed(options: OpenOptions) -> OpenOptions:
    return {**options, **plain_lists(options)}


def native_options(fields: list[str] | None, options: OpenOptions) -> _core.OpenOptions:
    known = sorted(OpenOptions.__annotations__)
    for name in options:
        if name not in known:
            raise TypeError(_core.unknown_name("option", name, known))
    native = _core.OpenOptions()
    if fields is not None:
        native.fields = fields
    if (split := options.get("split")) is not None:
        native.split = split
    native.allow_outside_links = bool(options.get("allow_outside_links"))
    native.requester_pays = bool(options.get("requester_pays"))
    if (cache := options.get("cache")) is not None:
        if not isinstance(cache, DiskCache):
            raise TypeError(f"expected a bm.DiskCache for cache, found {shown(cache)}")
        native.disk_cache = cache._native()
    if (like := options.get("like")) is not None:
        native.like = _schema_of(like)._native()
    native.unseen = _arguments.member("unseen", options.get("unseen", "error"), _core.UnseenLabel)
    native.cells = native_cell_options(options)
    set_table_options(native, options)
    set_token_options(native, options)
    return native


def open(
    source: Sources,
    fields: str | Iterable[str] | None = None,
    **options: Unpack[OpenOptions],
) -> Dataset:
    """Open files as one dataset, telling each one's format by its content.

    An option that does not apply to a file's format is an error.

    Args:
        source: A path, glob, folder, URL, bytes, binary file object, or open h5py File or Group,
            or a list of them, in which a `Source` has options of its own.
        fields: Paths in the file. A group's name selects all below it. By default the format
            chooses.
        **options: Those below.

    **Any format**

    - `like`, a dataset or schema, gives the result its fields, dtypes, genes and category codes. A
      label that it lacks is an error, or -1 with `unseen="missing"`.
    - `source_field` adds a categorical field of that name, which tells each row's file.
    - `requester_pays` agrees to pay where a bucket charges its readers.

    **Single-cell files**

    - `genes` is "same" if all files must have the same genes in the same order, "inner" for those
      that all have, "outer" for those that any has, or a list of names. A gene that a file lacks
      reads as zero, and `gene_mask` adds a field "<name>_measured" that is false there.
    - `gene_column` is the `var` column that names the genes, in place of the index.
    - `duplicate_genes` says whether a name that several genes of a file share is an "error" where
      it has to be matched, or stands for the "first" of them or their "sum".
    - `join_obs` leaves out the `obs` columns that only some files have ("inner"), or gives the
      other files' rows missing values ("outer").
    - `modality` picks a modality of a MuData file or a feature type of a 10x file, and `genome` a
      genome of a 10x file.
    - `cache`, a `DiskCache`, keeps what is learned about each HDF5 file, so that thousands of them
      open at once in later runs.

    **HDF5 and Zarr**

    - `group` is the group that holds the fields, or a pattern or list of episodes.
    - `ragged` declares fields that are stored as two arrays, and `slices` cuts the rows of a field.
    - `episodes` names the "ends", "starts", "ids" or "done" of episodes that lie end to end, and
      `lengths="shortest"` cuts each one's fields to one length.
    - `episode_field` adds a field that tells each row's episode, and `attribute_fields` add its
      attributes.
    - `row_axis` is the axis that counts rows, for all fields or by name. With None, each group is
      one row.
    - `mask_and_scale` unpacks netCDF's numbers as xarray does.
    - `allow_outside_links` lets links, virtual datasets and external storage leave the folder of
      their file.

    **Other files**

    - A flat file of tokens takes `dtype` and `header_bytes`, with `sequence_length` for rows of
      that many tokens or `separator` for documents that end with that token.
    - `split` is "train" or "test", for an archive that holds both.
    """
    sources = listed(source)
    names = None if fields is None else _arguments.names("fields", fields)
    options = _listed(options)
    settings = native_options(names, options)
    native = _core.open(native_sources(take_own_options(sources, settings)), settings)
    return Dataset(native, partial(open, portable(sources), names, **frozen(options)))


def open_splits(
    splits: Mapping[str, Sources],
    fields: str | Iterable[str] | None = None,
    **options: Unpack[OpenOptions],
) -> dict[str, Dataset]:
    """Open each split's files, as datasets with one schema and one set of category codes.

    `splits` gives each name a `source` of `open`. `fields` and the options are those of `open` too.
    """
    given = {name: listed(source) for name, source in _arguments.named_items("splits", splits)}
    names = None if fields is None else _arguments.names("fields", fields)
    options = _listed(options)
    settings = native_options(names, options)
    plain, first = [], 0
    for name, items in given.items():
        plain.append((name, native_sources(take_own_options(items, settings, first))))
        first += len(items)
    opened = _core.open_splits(plain, settings)
    anywhere = {name: portable(items) for name, items in given.items()}
    return {
        name: Dataset(native, partial(_open_split, name, anywhere, names, frozen(options)))
        for name, native in opened
    }


def _open_split(
    name: str, splits: Mapping[str, Sources], fields: list[str] | None, options: dict[str, Any]
) -> Dataset:
    return open_splits(splits, fields, **options)[name]
