"""Runs an AnnLoader's epochs on the engine."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import tee
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmill._data.arrays import from_arrays
from batchmill._loading.batch import Batch
from batchmill._loading.loader import Loader
from batchmill.compat._ann_collection import AnnCollection
from batchmill.compat._ann_convert import has_only_default
from batchmill.compat._ann_view import AnnCollectionView


class _NextLists:
    """Lets one Loader, and the rows that it keeps decoded, serve each epoch's new row lists."""

    lists: Iterator[Any] = iter(())

    def __iter__(self) -> Iterator[Any]:
        return self.lists


class Stream:
    """Reads ahead `X`, and any other field on disk that the training loop turns out to use.

    Which those are shows only when a view is asked for one. The rest of the epoch then moves to a
    loader that reads it too.
    """

    def __init__(self, dataset: AnnCollection | AnnCollectionView, **options: Any) -> None:
        self._dataset = dataset
        self._view = dataset if isinstance(dataset, AnnCollectionView) else None
        self._collection = dataset if isinstance(dataset, AnnCollection) else dataset.reference
        self._options = options
        self._fields: tuple[str, ...] = ("X",) if self._collection._has_x else ()
        self._next_lists = _NextLists()
        self._kept: tuple[Any, Loader] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": None, "_next_lists": _NextLists()}

    def epoch(self, size: int, drop_last: bool, key: int | None) -> Iterator[AnnCollectionView]:
        """Every row once. `key` decides the shuffle, and None keeps the order."""
        batching = {"batch_size": size, "drop_last": drop_last, "shuffle": key is not None}
        waiting = np.ones(len(self._dataset), bool)
        while waiting.any():
            fields = self._fields
            rest = None if waiting.all() else np.flatnonzero(waiting)
            loader = self._loader(batching) if rest is None else self._make(batching, rest)
            loader.set_epoch(key or 0)
            for batch in loader:
                rows = batch.rows if rest is None else rest[batch.rows]
                waiting[rows] = False
                yield self._view_of(rows, batch, fields)
                if self._fields != fields:
                    self._kept = None
                    break
            else:
                return

    def follow(self, lists: Iterator[Any]) -> Iterator[AnnCollectionView]:
        """A batch for each list of rows."""
        while True:
            fields = self._fields
            # `lists` stays at the batches handed out, while the engine draws ahead of them.
            self._next_lists.lists, lists = tee(lists)
            for batch in self._loader({"batching": self._next_lists}):
                yield self._view_of(next(lists), batch, fields)
                if self._fields != fields:
                    break
            else:
                return

    def _loader(self, batching: dict[str, Any]) -> Loader:
        settings = (batching, self._fields, self._sparse())
        if self._kept is None or self._kept[0] != settings:
            self._kept = settings, self._make(batching, None)
        return self._kept[1]

    def _make(self, batching: dict[str, Any], rows: NDArray[np.int64] | None) -> Loader:
        if self._fields:
            dataset = self._collection._matrices.dataset(self._fields)
        else:
            dataset = from_arrays({"nothing": np.zeros(len(self._collection), bool)})
        if self._view is not None:
            dataset = dataset.take(self._view.oidx)
        if rows is not None:
            dataset = dataset.take(rows)
        return Loader(dataset, **batching, **self._options, sparse=self._sparse(), shard=False)

    def _sparse(self) -> str:
        """Rows are made dense on the engine's threads, unless someone is to see them sparse."""
        matrices, convert = self._collection._matrices, self._dataset.convert
        sparse = [field for field in self._fields if matrices.is_sparse(field)]
        picks_genes = self._view is not None and self._view._genes is not None
        is_seen = picks_genes or not all(has_only_default(convert, field) for field in sparse)
        return "csr" if sparse and is_seen else "dense"

    def _view_of(
        self, rows: NDArray[np.int64], batch: Batch, fields: tuple[str, ...]
    ) -> AnnCollectionView:
        genes = None
        if self._view is not None:
            rows, genes = self._view.oidx[rows], self._view._genes
        view = AnnCollectionView(self._collection, rows, genes, self._dataset.convert)
        view._read = {field: batch[field] for field in fields}
        view._on_miss = self._add_field
        return view

    def _add_field(self, field: str) -> None:
        if field not in self._fields and self._collection._matrices.is_on_disk(field):
            self._fields = (*self._fields, field)
