"""HDF5 to Arrow: gzip images against Hugging Face's loader, and token rows against h5py."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, ratio

TOKEN_ROWS, VOCABULARY = 200_000, 50_000


def _token_lengths(rows: int) -> Any:
    return np.random.default_rng(0).lognormal(4.5, 0.8, rows).astype(int).clip(1, 2048)


def _token_rows(work: Path, rows: int) -> Path:
    """Variable-length int32 rows of about 120 tokens, as h5py writes them."""

    def write(path: Path) -> None:
        import h5py

        rng = np.random.default_rng(1)
        lengths = _token_lengths(rows)
        with h5py.File(path, "w") as file:
            array = file.create_dataset("ids", (rows,), h5py.vlen_dtype(np.int32))
            for start in range(0, rows, 50_000):
                ends = np.cumsum(lengths[start : start + 50_000])
                tokens = rng.integers(0, VOCABULARY, ends[-1], np.int32)
                array[start : start + len(ends)] = np.array(np.split(tokens, ends[:-1]), object)

    return workloads.written(work / f"variable_rows_{rows}.h5", write)


def _ten_times(work: Path, source: Path) -> Path:
    """The images ten times over in one file, with their chunks copied as they are stored."""

    def write(path: Path) -> None:
        import h5py

        with h5py.File(source) as small, h5py.File(path, "w") as file:
            images = small["image"]
            shape = (10 * len(images), *images.shape[1:])
            array = file.create_dataset("image", shape, "u1", chunks=images.chunks, compression=4)
            for row in range(len(array)):
                raw = images.id.read_direct_chunk((row % len(images), 0, 0, 0))[1]
                array.id.write_direct_chunk((row, 0, 0, 0), raw)
            file["label"] = np.tile(small["label"], 10)

    return workloads.written(work / "images_ten_times.h5", write)


def to_arrow(meter: Meter, path: str, field: str, streaming: bool) -> None:
    import h5py
    import pyarrow as pa

    import batchmill as bm

    pa.record_batch({"n": [0]})  # pyarrow imports pandas on first use.
    with meter:
        output = bm.open(path).to_arrow(streaming=streaming)
        for batch in output if streaming else output.to_batches():
            meter.batch(len(batch))
    with h5py.File(path) as file:
        assert meter.figures["rows"] == len(file[field])
        assert np.array_equal(batch[field][-1].as_py(), file[field][-1])


def huggingface(meter: Meter, path: str) -> None:
    import datasets

    with tempfile.TemporaryDirectory(dir=Path(path).parent) as cache, meter:
        meter.batch(len(datasets.load_dataset("hdf5", data_files=path, cache_dir=cache)["train"]))


def h5py_rows(meter: Meter, path: str) -> None:
    import h5py

    with meter, h5py.File(path) as file:
        meter.batch(len(file["ids"][:]))


def _growth(large: str, small: str) -> Goal:
    return Goal(
        "peak MiB added by ten times the rows",
        lambda figures: figures[large]["peak_mib"] - figures[small]["peak_mib"],
        at_most=32,
    )


STREAM, MORE = "batchmill, streamed", "batchmill, streamed, ten times the rows"


def _images(work: Path) -> Benchmark:
    path = workloads.images(work, "by_row")
    larger = _ten_times(work, path)
    arguments = {"path": path, "field": "image", "streaming": True}
    return Benchmark(
        "Gzip images to Arrow",
        [
            Entry(STREAM, to_arrow, arguments),
            Entry(MORE, to_arrow, {**arguments, "path": larger}, once=True),
            Entry("Hugging Face", huggingface, {"path": path}, once=True),
        ],
        [
            Goal("streamed / Hugging Face", ratio(STREAM, "Hugging Face"), at_least=10),
            _growth(MORE, STREAM),
        ],
        warm=[path],
    )


def _variable_rows(work: Path) -> Benchmark:
    path, larger = _token_rows(work, TOKEN_ROWS), _token_rows(work, 10 * TOKEN_ROWS)
    arguments = {"path": path, "field": "ids", "streaming": True}
    table = "batchmill, whole table"
    return Benchmark(
        "Variable-length rows to Arrow",
        [
            Entry(table, to_arrow, {**arguments, "streaming": False}),
            Entry(STREAM, to_arrow, arguments),
            Entry(MORE, to_arrow, {**arguments, "path": larger}, once=True),
            Entry("h5py", h5py_rows, {"path": path}),
        ],
        [Goal("whole table / h5py", ratio(table, "h5py"), at_least=4), _growth(MORE, STREAM)],
        warm=[path],
    )


def benchmarks(work: Path) -> list[Benchmark]:
    return [_images(work), _variable_rows(work)]
