"""Datasets and their views."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, Literal

import numpy as np

from batchmill import _arguments, _core
from batchmill._data import arrow, statistics
from batchmill._data.frames import frame_copy, joined, to_pandas
from batchmill._data.genes import names_or_mask, selected
from batchmill._data.notebook import dataset_html
from batchmill._data.rows import row_key, rows_of
from batchmill._data.schema import Schema
from batchmill._loading.batch import Batch
from batchmill._loading.output import to_numpy
from batchmill._messages import shown
from batchmill._transforms.base import Transform


class Dataset:
    """Named columns of equal length. It is immutable, and views read nothing until asked.

    Get one from `open`, `from_arrays`, `from_anndata` or `from_arrow`. `len(ds)` counts its rows.
    `ds[7]`, `ds[2:9]`, `ds[[5, 2]]` and `ds[mask]` read rows now, as a `Batch`. A pickled dataset
    opens its files again.
    """

    def __init__(self, native: _core.Dataset, recipe: Callable[[], Dataset]) -> None:
        self._native = native
        # A picklable call that makes this dataset again.
        self._recipe = recipe

    @cached_property
    def schema(self) -> Schema:
        """The fields by name, each with its type."""
        return Schema(self._native)

    @property
    def obs(self) -> Any:
        """A new pandas frame of the fields below `obs/`, with the cells' names as its index."""
        return to_pandas(_core.obs_frame(self._native), "obs")

    @property
    def var(self) -> Any:
        """A new pandas frame of the genes of `X`, with the columns that all files agree on."""
        return to_pandas(_core.var_frame(self._native), "var")

    @property
    def source_rows(self) -> np.typing.NDArray[np.int64]:
        """The number that each row has in the dataset that was opened."""
        return np.asarray(_core.source_rows(self._native))

    def __len__(self) -> int:
        return self._native.size()

    def __repr__(self) -> str:
        return f"<batchmill.Dataset of {len(self):,} rows: {self.schema!r}>"

    def _repr_html_(self) -> str:
        return dataset_html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _remake, (self._recipe, len(self), repr(self.schema))

    def __copy__(self) -> Dataset:
        return self

    def __deepcopy__(self, memo: object) -> Dataset:
        return self

    def __getitem__(self, key: Any) -> Batch:
        """Read rows by NumPy's rules. Sparse fields come dense, and ragged ones as lists."""
        if isinstance(key, str):
            name = shown(key)
            raise TypeError(
                f"a dataset is indexed by rows; ds.select({name}) is a view of that field, and "
                f"ds.select({name})[:10][{name}] reads its first rows"
            )
        key = row_key(key)
        is_one = isinstance(key, int) and not isinstance(key, bool)
        if is_one and not -len(self) <= key < len(self):
            raise IndexError(f"row {key} is out of range for a dataset of {len(self)} rows")
        wanted = rows_of(self, [key] if is_one else key)
        rows, fields, _ = self._native.read(wanted)
        values = {name: to_numpy(value) for name, value in fields.items()}
        if is_one:
            return Batch({name: value[0] for name, value in values.items()}, rows=rows[0])
        return Batch(values, rows=rows)

    def select(self, fields: str | Iterable[str]) -> Dataset:
        """A view of some fields. A group's name selects all the fields below it."""
        names = _arguments.names("fields", fields)
        return Dataset(self._native.select(names), partial(Dataset.select, self, names))

    def select_genes(self, genes: Any) -> Dataset:
        """A view of some genes, in every matrix that has them all.

        `genes` is their names, in the order wanted, or a mask over the genes of `X`.
        """
        choice = names_or_mask(genes, _core.gene_names(self._native))
        return Dataset(selected(self._native, choice), partial(Dataset.select_genes, self, choice))

    def join(self, frame: Any, on: str = "obs_names", *, unseen: str = "error") -> Dataset:
        """A view with the columns of a pandas frame as more fields, below `obs/` for cells.

        Each row gets the frame's row whose index equals its field `on`. A label that the index
        lacks is an error, or gives missing values with `unseen="missing"`.
        """
        own = frame_copy(frame)
        native = joined(self._native, own, on, unseen)
        return Dataset(native, partial(Dataset.join, self, own, on, unseen=unseen))

    def take(self, rows: Any) -> Dataset:
        """A view of the rows that a slice, indices or a mask select, always by position."""
        if isinstance(rows, slice) and rows.step in (None, 1):
            start, stop, _ = rows.indices(len(self))
            native = self._native.slice(start, max(start, stop))
        else:
            rows = rows_of(self, rows).copy()
            native = self._native.take(rows)
        return Dataset(native, partial(Dataset.take, self, rows))

    def rename(self, names: Mapping[str, str]) -> Dataset:
        """A view with new names for some fields.

        A group's name moves all the fields below it, and the new name "" moves them to the top.
        """
        pairs = _arguments.named_items("names", names)
        for old, new in pairs:
            _arguments.text(new, f"a new name for {shown(old)}")
        return Dataset(self._native.rename(pairs), partial(Dataset.rename, self, dict(pairs)))

    def windows(self, offsets: Mapping[str, Iterable[int]]) -> Dataset:
        """A view in which each of these fields holds its rows at these offsets from each row.

        A window never crosses the edge of a file or episode: the edge row repeats, and the new
        field "<name>_mask" is true where a row is real. Other fields stay as they are.
        """
        pairs = []
        for name, steps in _arguments.named_items("offsets", offsets):
            if not isinstance(steps, Iterable):
                raise TypeError(
                    f"expected a list of offsets for {shown(name)}, found {shown(steps)}"
                )
            what = f"an offset of {shown(name)}"
            pairs.append((name, [_arguments.integer(what, n) for n in steps]))
        return Dataset(self._native.windows(pairs), partial(Dataset.windows, self, dict(pairs)))

    def split(
        self,
        fractions: Mapping[str, float],
        seed: int = 0,
        by: str | Sequence[str] | None = None,
        stratify: str | Sequence[str] | None = None,
    ) -> dict[str, Dataset]:
        """Random, disjoint views, each with its rows in this dataset's order.

        Args:
            fractions: Each part's name and share, such as `{"train": 0.8, "val": 0.2}`. They
                must sum to 1.
            seed: Decides which rows go where.
            by: Keeps the rows with one value of this field on one side. With a list of fields,
                here or in `stratify`, each combination is a value.
            stratify: Gives each value of this field the same fractions.
        """
        shares = list(fractions.values()) if isinstance(fractions, Mapping) else None
        if shares is None or not all(isinstance(share, Real) for share in shares):
            raise TypeError(
                f'expected fractions such as {{"train": 0.8, "val": 0.2}}, found {shown(fractions)}'
            )
        groups = _arguments.label_fields("by", by)
        strata = _arguments.label_fields("stratify", stratify)
        key = _arguments.seed_bits(seed)
        views, part_of = _core.split(self._native, list(map(float, shares)), key, groups, strata)
        return {
            name: Dataset(views[number], _Part(self, part_of, number))
            for number, name in enumerate(fractions)
        }

    def statistics(
        self,
        field: str,
        transforms: Iterable[Transform] = (),
        by: str | None = None,
        *,
        per: Literal["element", "channel", "row"] = "element",
        channels: Literal["first", "last"] | None = None,
        memory: int | str = "2GiB",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> dict[str, np.typing.NDArray[Any]]:
        """`count`, `mean`, `var` (n - 1), `min`, `max` and `nonzero` of each gene or element.

        It takes one pass on all cores, in float64. No bit depends on `threads` or `memory`.

        Args:
            field: Dense, sparse or ragged numbers. Varying axes are taken together, like the rows.
            transforms: They act on the field first. Those of other fields are passed over.
            by: A field of labels. Each array then has a first axis for its categories, or for its
                distinct values in order. Rows with a missing label are left out.
            per: "channel" gives the figures of each channel of images, and "row" gives `sum` and
                `nonzero` for each row.
            channels: Where images have them, if their shape does not tell.
            memory: Bounds all that the pass holds, with its result.
            threads: By default this process's share of the usable cores.
            progress: Whether to draw a bar on stderr. By default one appears after a few seconds.
        """
        options = statistics.pass_options(self, transforms, memory, threads, progress)
        return statistics.statistics(self, field, by, per, channels, options)

    def to_arrow(
        self, batch_size: int | None = None, *, streaming: bool = False, binary: bool = False
    ) -> Any:
        """The rows as a `pyarrow.Table`, or with `streaming` as a `pyarrow.RecordBatchReader`.

        Record batches have `batch_size` rows, or else a few megabytes. A string that is not UTF-8
        is an error, unless `binary` asks for all strings as bytes.
        """
        if not streaming:
            self._native.require_plausible(len(self))
        reader = arrow.reader(self._native, batch_size, binary)
        return reader if streaming else reader.read_all()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """A new stream of all rows, for any library that takes Arrow's PyCapsule interface."""
        return _core.arrow_stream(self._native)

    def to_huggingface(
        self, features: Mapping[str, Any] | None = None, streaming: bool = False
    ) -> Any:
        """A `datasets.Dataset` in memory, or with `streaming` a `datasets.IterableDataset`.

        Given `features` select the fields, and cast them.
        """
        from batchmill._data.huggingface import to_huggingface

        return to_huggingface(self, features, streaming)


@dataclass(frozen=True, eq=False)
class _Part:
    """The recipe of a split's part. All share one byte a row; only a pickle spells the rows out."""

    dataset: Dataset
    part_of: Any
    number: int

    def __call__(self) -> Dataset:
        return self.dataset.take(self.part_of == self.number)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (Dataset.take, self.dataset, np.flatnonzero(self.part_of == self.number))


def _remake(recipe: Callable[[], Dataset], rows: int, schema: str) -> Dataset:
    dataset = recipe()
    if len(dataset) != rows:
        raise _core.FormatError(
            f"the dataset had {rows} rows when it was pickled, but its files now hold "
            f"{len(dataset)}"
        )
    if repr(dataset.schema) != schema:
        raise _core.FormatError(
            f"the dataset had {_core.abridged(schema, 450)} when it was pickled, but now has "
            f"{_core.abridged(repr(dataset.schema), 450)}"
        )
    return dataset


def require_dataset(value: object) -> None:
    if not isinstance(value, Dataset):
        raise TypeError(f"expected a batchmill dataset, found {type(value).__name__}")


def _listed(datasets: Iterable[Dataset]) -> list[Dataset]:
    items: list[Dataset] = [datasets] if isinstance(datasets, Dataset) else list(datasets)
    for item in items:
        if not isinstance(item, Dataset):
            raise TypeError(f"expected batchmill datasets, found {type(item).__name__}")
    return items


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """The rows of each dataset in turn. Categories are unified and dtypes promoted."""
    items = _listed(datasets)
    return Dataset(_core.concat([item._native for item in items]), partial(concat, items))


def zip(datasets: Iterable[Dataset]) -> Dataset:
    """The fields of all the datasets, which must have equal lengths and distinct field names."""
    items = _listed(datasets)
    return Dataset(_core.zip([item._native for item in items]), partial(zip, items))
