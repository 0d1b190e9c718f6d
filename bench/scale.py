"""The time to the first batch of very long datasets: at the start, and on a resume near the end."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from harness import Benchmark, Entry, Goal, Meter, figure_of
from workloads import written

DENSE_ROWS = 100_000_000
RAGGED_ROWS = 10_000_000
CHUNK_ROWS = 8_000
BATCH = 256
BUDGET_MIB = 256


def _chunk() -> Any:
    return np.random.default_rng(0).integers(0, 10, (CHUNK_ROWS, 8)).astype(np.float32)


def _lengths() -> Any:
    return np.random.default_rng(0).integers(1, 16, CHUNK_ROWS)


def _write_dense(path: Path) -> None:
    """Every chunk is written. Those of `x` are all alike, so that one is compressed once."""
    import h5py

    packed = zlib.compress(_chunk().tobytes())
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (DENSE_ROWS, 8), "f4", chunks=(CHUNK_ROWS, 8), compression=4)
        y = file.create_dataset("y", (DENSE_ROWS,), "i2", chunks=(CHUNK_ROWS,), compression=4)
        for number, start in enumerate(range(0, DENSE_ROWS, CHUNK_ROWS)):
            x.id.write_direct_chunk((start, 0), packed)
            y.id.write_direct_chunk((start,), zlib.compress(np.full(CHUNK_ROWS, number, "i2"), 1))


def _write_csr(path: Path) -> None:
    import h5py

    indices = np.concatenate([np.arange(length, dtype="i4") for length in _lengths()])
    copies = RAGGED_ROWS // CHUNK_ROWS
    with h5py.File(path, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for name, size in {"obs": RAGGED_ROWS, "var": 16}.items():
            frame = file.create_group(name)
            frame.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.2.0"})
            frame.attrs.update({"_index": "_index", "column-order": np.zeros(0)})
            frame["_index"] = np.arange(size).astype("S8")
        group = file.create_group("X")
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
        group.attrs["shape"] = RAGGED_ROWS, 16
        indptr = np.append(0, np.tile(_lengths(), copies).cumsum())
        group.create_dataset("indptr", data=indptr, compression=1)
        for name, values in {"indices": indices, "data": np.ones(len(indices), "f4")}.items():
            size, packed = len(values), zlib.compress(values.tobytes())
            array = group.create_dataset(
                name, (copies * size,), values.dtype, chunks=(size,), compression=4
            )
            for copy in range(copies):
                array.id.write_direct_chunk((copy * size,), packed)


def _write_tokens(path: Path) -> None:
    import h5py

    rows = np.array([np.ones(length, "u2") for length in _lengths()], object)
    with h5py.File(path, "w") as file:
        ids = file.create_dataset(
            "input_ids", (RAGGED_ROWS,), h5py.vlen_dtype("u2"), chunks=(CHUNK_ROWS,)
        )
        for start in range(0, RAGGED_ROWS, CHUNK_ROWS):
            ids[start : start + CHUNK_ROWS] = rows


def first_batch(meter: Meter, path: str, field: str, saved_on: int = 0, ranks: int = 1) -> None:
    """From opening the file to the first batch; with `saved_on`, from a state of so many ranks."""
    import batchmill as bm

    def make(world_size: int) -> bm.Loader:
        ds = bm.open(path, None if field == "x" else field)
        cut = {"batching": bm.TokenBudget(2048)} if field == "input_ids" else {"batch_size": BATCH}
        place = {"rank": 0, "world_size": world_size}
        return bm.Loader(ds, shuffle=True, memory=f"{BUDGET_MIB}MiB", **cut, **place)

    if saved_on:
        # Running there would take minutes, so the count of steps in a real state is raised.
        earlier = make(saved_on)
        steps = len(earlier) * 95 // 100
        next(iter(earlier))
        state = {**earlier.state_dict(), "stints": [[saved_on, steps]]}
        del earlier
    with meter:
        loader = make(ranks)
        if saved_on:
            loader.load_state_dict(state)
        batches = iter(loader)
        batch = next(batches)
        meter.batch(len(batch.rows))
    del meter.figures["rows_per_s"]
    assert not saved_on or loader.state_dict()["stints"][0][1] >= steps
    if field == "x":
        assert np.array_equal(batch["x"], _chunk()[batch.rows % CHUNK_ROWS])
        assert np.array_equal(batch["y"], batch.rows // CHUNK_ROWS)
    else:
        assert np.array_equal(batch[field].sum(axis=1), _lengths()[batch.rows % CHUNK_ROWS])


def _entries(kind: str, path: Path, field: str) -> list[Entry]:
    cases = {
        "first batch": {},
        "resume at 95%": {"saved_on": 1},
        "resume at 95%, from 64 ranks to 3": {"saved_on": 64, "ranks": 3},
        "first batch, one of 1,024 ranks": {"ranks": 1024},
    }
    return [
        Entry(f"{kind}, {name}", first_batch, {"path": path, "field": field, **more})
        for name, more in cases.items()
    ]


def benchmarks(work: Path) -> list[Benchmark]:
    dense = written(work / "scale_dense.h5", _write_dense)
    csr = written(work / "scale_csr.h5ad", _write_csr)
    tokens = written(work / "scale_tokens.h5", _write_tokens)
    entries = _entries("dense", dense, "x")
    goals = [
        Goal(f"seconds, {entry.name}", figure_of(entry.name, "first_batch_s"), at_most=2)
        for entry in entries
    ]
    return [
        Benchmark("Start-up, 100 million dense rows", entries, goals, warm=[dense]),
        Benchmark(
            "Start-up, 10 million sparse or ragged rows",
            [*_entries("CSR", csr, "X"), *_entries("tokens", tokens, "input_ids")],
            warm=[csr, tokens],
        ),
    ]
