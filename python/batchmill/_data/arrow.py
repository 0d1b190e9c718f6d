"""Arrow output, through pyarrow."""

from collections.abc import Iterator
from typing import Any

from batchmill import _arguments, _core


def reader(dataset: _core.Dataset, batch_size: int | None = None, binary: bool = False) -> Any:
    """A `pyarrow.RecordBatchReader` whose errors are ours, which a C stream's cannot be."""
    pa = _arguments.optional_module("pyarrow", "Arrow output")
    rows = None if batch_size is None else _arguments.integer("batch_size", batch_size, least=1)
    exporter = _core.ArrowExporter(dataset, rows, bool(binary))

    def batches() -> Iterator[Any]:
        while (batch := exporter.next()) is not None:
            yield pa.record_batch(batch)

    schema = pa.record_batch(exporter.empty_batch()).schema
    return pa.RecordBatchReader.from_batches(schema, batches())
