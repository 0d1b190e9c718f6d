"""A dataset as a source for Ray Data."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from batchmill import _core
from batchmill._arguments import optional_module
from batchmill._data.dataset import Dataset, require_dataset

if TYPE_CHECKING:
    import ray
else:
    ray = optional_module("ray", "batchmill.ray")
    optional_module("ray.data", "batchmill.ray")

__all__ = ["Datasource"]

# A larger recipe holds data, so it goes to the object store once and not into each task.
_MOST_INLINE_BYTES = 100_000
# A task hands its rows over in blocks of about this size, so that it need not hold them all.
_BLOCK_BYTES = 64 << 20


class Datasource(ray.data.Datasource):  # type: ignore[misc]
    """Reads a dataset's rows, in order, as Arrow blocks.

        ray.data.read_datasource(Datasource(bm.open("atlas.h5ad")))

    Each read task carries the paths and options that the dataset was opened with, and a range of
    rows that ends on a chunk edge. So the files must have the same paths on all nodes.
    """

    def __init__(self, ds: Dataset) -> None:
        super().__init__()
        require_dataset(ds)
        self._dataset = ds

    def get_name(self) -> str:
        return "Batchmill"

    def estimate_inmemory_data_size(self) -> int:
        return sum(part.bytes for part in _core.partition(self._dataset._native, 1))

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[Any]:
        recipe = pickle.dumps(self._dataset)
        carried = recipe if len(recipe) <= _MOST_INLINE_BYTES else ray.put(recipe)
        # Workers keep an opened dataset for the other tasks of this read, and for no later read.
        read = partial(_read, carried, os.urandom(8))
        limit = {} if per_task_row_limit is None else {"per_task_row_limit": per_task_row_limit}
        tasks = []
        for part in _core.partition(self._dataset._native, parallelism):
            metadata = ray.data.block.BlockMetadata(
                num_rows=part.end - part.begin,
                size_bytes=part.bytes,
                input_files=None,
                exec_stats=None,
            )
            work = partial(read, part.begin, part.end, part.bytes // _BLOCK_BYTES + 1)
            tasks.append(ray.data.ReadTask(work, metadata, **limit))
        return tasks


@lru_cache(maxsize=1)
def _reopened(recipe: Any, read_id: bytes) -> Dataset:
    dataset: Dataset = pickle.loads(recipe if isinstance(recipe, bytes) else ray.get(recipe))
    return dataset


def _read(recipe: Any, read_id: bytes, begin: int, end: int, blocks: int) -> Iterator[Any]:
    rows = _reopened(recipe, read_id).take(slice(begin, end))
    for part in _core.partition(rows._native, blocks):
        yield _block(rows.take(slice(part.begin, part.end)))


def _block(rows: Dataset) -> Any:
    """Ray hands out structs and nested lists as one Python object a row. So each field becomes a
    column of its own, and arrays become Ray's tensors."""
    arrow = optional_module("pyarrow", "batchmill.ray")
    tensors = optional_module("ray.data.extensions", "batchmill.ray").ArrowTensorArray
    table = rows.to_arrow(len(rows))
    columns = {}
    for name, field in rows.schema.items():
        top, *path = [name] if name in table.column_names else name.split("/")
        column = table[top].combine_chunks()
        for part in path:
            column = column.field(part)
        values = column
        while arrow.types.is_fixed_size_list(values.type):
            values = values.flatten()
        is_number = field.dtype.kind in "biuf" and field.categories is None
        if field.kind == "dense" and field.shape and is_number and len(values):
            array = values.to_numpy(zero_copy_only=False).reshape(len(rows), *field.shape)
            column = tensors.from_numpy(array)
        columns[name] = column
    return arrow.table(columns)
