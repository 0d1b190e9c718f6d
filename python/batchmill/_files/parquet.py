"""pyarrow's Parquet reader, as `ParquetFile` in src/arrow/parquet.h asks for it.

It is called on the loader's threads. pyarrow starts none of its own here, since those would ask for
the GIL behind the back of a fork or an exit.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from batchmill import _arguments, _core

pa = _arguments.optional_module("pyarrow", "Reading Parquet")
pq = _arguments.optional_module("pyarrow.parquet", "Reading Parquet")

_LOCAL_READ_BYTES = 256 << 10
_REMOTE_READ_BYTES = 4 << 20
_LARGEST = 2**44


class _Cursor:
    """A file object with a position of its own."""

    closed = False

    def __init__(self, source: _core.ParquetBytes, size: int) -> None:
        self._source, self._size, self._position = source, size, 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, count: int) -> bytes:
        data = self._source.read(self._position, count)
        self._position += len(data)
        return data

    def close(self) -> None:
        """The source belongs to the dataset."""


def _leaves(kind: Any) -> Iterator[int]:
    """For each leaf that the C++ decoder finds in a type, the Parquet columns that it takes."""
    kind = getattr(kind, "storage_type", kind)
    inner = [count for i in range(kind.num_fields) for count in _leaves(kind.field(i).type)]
    entered = (pa.StructType, pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    if isinstance(kind, entered) and not isinstance(kind, pa.MapType):
        yield from inner
    else:
        yield sum(inner) or 1


def _without_dictionaries(schema: Any) -> Any:
    """Each row group has a dictionary of its own, so such a column is read as its values."""
    return pa.schema(
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in schema
    )


def _problem(kind: Any, chunks: list[Any]) -> str:
    if any(chunk.file_path for chunk in chunks):
        return "its values lie in another file"
    # Within lists, an empty one is counted as a null too.
    if kind.max_repetition_level > 0 or not kind.physical_type.startswith(("INT", "BOOL")):
        return ""
    has_nulls = any(chunk.statistics.null_count for chunk in chunks if chunk.is_stats_set)
    return "it has nulls, which only floats and strings can hold" if has_nulls else ""


class File:
    def __init__(self, source: _core.ParquetBytes, size: int, remote: bool) -> None:
        self._source, self._size = source, size
        self._read_bytes = _REMOTE_READ_BYTES if remote else _LOCAL_READ_BYTES
        reader = self._reader(None)
        self._metadata = reader.metadata
        self.schema = _without_dictionaries(reader.schema_arrow)
        self._columns = [0]
        for count in _leaves(pa.struct(self.schema)):
            self._columns.append(self._columns[-1] + count)
        if self._columns[-1] != self._metadata.num_columns:
            raise ValueError("its columns do not match its schema")

    def _reader(self, metadata: Any) -> Any:
        reader = pq.ParquetReader()
        reader.open(
            _Cursor(self._source, self._size),
            metadata=metadata,
            buffer_size=self._read_bytes,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        return reader

    def _groups(self) -> Iterator[Any]:
        return map(self._metadata.row_group, range(self._metadata.num_row_groups))

    def group_rows(self) -> list[int]:
        return [group.num_rows for group in self._groups()]

    def leaf(self, number: int) -> tuple[list[int], list[int], str]:
        column = self._columns[number]
        kind = self._metadata.schema.column(column)
        chunks = [group.column(column) for group in self._groups()]
        width = 8 if kind.physical_type in ("INT64", "INT96", "DOUBLE") else 4
        decoded = [max(one.total_uncompressed_size, one.num_values * width, 0) for one in chunks]
        stored = [min(max(one.total_compressed_size, 0), self._size) for one in chunks]
        return [min(size, _LARGEST) for size in decoded], stored, _problem(kind, chunks)

    def read(self, leaf: int, group: int, rows: int) -> Iterator[tuple[object, object]]:
        reader = self._reader(self._metadata)
        for batch in reader.iter_batches(rows, [group], [self._columns[leaf]], use_threads=False):
            if pa.types.is_dictionary(batch.schema.types[0]):
                batch = pa.record_batch([batch[0].dictionary_decode()], batch.schema.names)
            yield batch.__arrow_c_array__()
