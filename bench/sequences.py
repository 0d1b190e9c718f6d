"""Token batches: how full they are, and how fast they come beside a batcher in Python."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, figure_of, ratio

ROWS, TOKENS, SECTION_ROWS = 200_000, 8192, 50_000
FIRST_FILE_ROWS = 160_000
OPENCHAT_TOKENS, OPENCHAT_RANKS = 32_768, 8


def _lengths() -> Any:
    return np.random.default_rng(0).lognormal(4.5, 0.9, ROWS).clip(4, 2048).astype(np.int64)


def _rows() -> list[Any]:
    lengths = _lengths()
    tokens = np.random.default_rng(1).integers(1, 50_000, lengths.sum(), np.int32)
    return np.split(tokens, np.cumsum(lengths)[:-1])


def _write(path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        rows = np.array(_rows(), object)
        file.create_dataset("input_ids", data=rows, dtype=h5py.vlen_dtype(np.int32))


def _write_part(first: int, last: int, path: Path) -> None:
    """Some of the rows as a flat token file, each ended by a 0 in place of its last token."""
    rows = _rows()[first:last]
    for row in rows:
        row[-1] = 0
    np.concatenate(rows).astype(np.uint16).tofile(path)


def _note_fill(meter: Meter, lengths: Any, batches: list[Any], tokens: int, padded: bool) -> None:
    real = sum(int(lengths[rows].sum()) for rows in batches)
    meter.figures["real_per_budget"] = real / (tokens * len(batches))
    if padded:
        cells = sum(len(rows) * int(lengths[rows].max()) for rows in batches)
        meter.figures["real_per_padded"] = real / cells


def _note_recurring(meter: Meter, batches: list[Any], later: list[Any]) -> None:
    first, second = ({frozenset(rows.tolist()) for rows in epoch} for epoch in (batches, later))
    meter.figures["recurring"] = len(first & second) / len(first)


def epoch(meter: Meter, path: str, rule: str, memory: str = "2GiB") -> None:
    import torch  # noqa: F401

    import batchmill as bm

    batches = []
    with meter:
        batching = getattr(bm, rule)(TOKENS)
        loader = bm.Loader(
            bm.open(path), batching=batching, shuffle=True, to="torch", memory=memory
        )
        for batch in loader:
            meter.batch(len(batch.rows))
            batches.append(batch.rows)
    assert np.array_equal(np.sort(np.concatenate(batches)), np.arange(ROWS))
    assert np.count_nonzero(batch["input_ids"]) == _lengths()[batch.rows].sum()
    _note_fill(meter, _lengths(), batches, TOKENS, rule == "TokenBudget")
    _note_recurring(meter, batches, [batch.rows for batch in loader])


def two_files(meter: Meter, paths: list[str], unit: str | None) -> None:
    """Pack the files as they are, or at equal shares of `unit`."""
    import torch  # noqa: F401

    import batchmill as bm

    batches = []
    with meter:
        ds = bm.open(paths, dtype="uint16", separator=0, source_field="source")
        equal = dict.fromkeys(ds.schema["source"].categories, 0.5)
        shares = bm.Shares("source", equal, unit) if unit else None
        loader = bm.Loader(ds, batching=bm.Pack(TOKENS), shuffle=True, balance=shares, to="torch")
        for batch in loader:
            meter.batch(len(batch.rows))
            batches.append(batch.rows)
    lengths = _lengths()
    _note_fill(meter, lengths, batches, TOKENS, padded=False)
    if unit:
        weights = lengths if unit == "tokens" else np.ones(ROWS)
        parts = [np.bincount(rows >= FIRST_FILE_ROWS, weights[rows], 2) for rows in batches]
        sums = np.cumsum([np.zeros(2), *parts], axis=0)
        for name, some in {"epoch": sums[-1:], "100_batches": sums[100:] - sums[:-100]}.items():
            meter.figures[f"error_in_{name}"] = np.abs(some[:, 0] / some.sum(1) - 0.5).max()


def _python_cuts(lengths: Any, rng: np.random.Generator) -> Iterator[list[int]]:
    sizes = lengths.tolist()
    for section in np.split(rng.permutation(ROWS), range(SECTION_ROWS, ROWS, SECTION_ROWS)):
        batches: list[list[int]] = [[]]
        for row in section[np.argsort(lengths[section], kind="stable")].tolist():
            if (len(batches[-1]) + 1) * sizes[row] > TOKENS:
                batches.append([])
            batches[-1].append(row)
        yield from (batches[index] for index in rng.permutation(len(batches)))


def python_batcher(meter: Meter) -> None:
    """Sort sections of rows that are already tensors in RAM, cut them, and pad each batch."""
    import torch

    tensors = [torch.from_numpy(row).long() for row in _rows()]
    lengths = _lengths()
    batches = []
    with meter:
        for rows in _python_cuts(lengths, np.random.default_rng(0)):
            ids = torch.nn.utils.rnn.pad_sequence([tensors[row] for row in rows], batch_first=True)
            meter.batch(len(ids))
            batches.append(rows)
    _note_fill(meter, lengths, batches, TOKENS, padded=True)


def openchat(meter: Meter, path: str, rule: str, drop_last: bool) -> None:
    import batchmill as bm

    lengths = np.array(json.loads(Path(path).read_text()))
    ds = bm.from_arrays({"input_ids": [np.ones(length, np.int32) for length in lengths]})
    loaders = [
        bm.Loader(
            ds,
            batching=getattr(bm, rule)(OPENCHAT_TOKENS),
            shuffle=True,
            drop_last=drop_last,
            rank=rank,
            world_size=OPENCHAT_RANKS,
        )
        for rank in range(OPENCHAT_RANKS)
    ]
    (meter.figures["steps"],) = {len(loader) for loader in loaders}
    batches = []
    with meter:
        for loader in loaders:
            for batch in loader:
                meter.batch(len(batch.rows))
                batches.append(batch.rows)
    _note_fill(meter, lengths, batches, OPENCHAT_TOKENS, rule == "TokenBudget")
    _note_recurring(meter, batches, [batch.rows for loader in loaders for batch in loader])


def _log_normal(work: Path) -> Benchmark:
    path = workloads.written(work / "sequences.h5", _write)
    padded, packed, python = "TokenBudget", "Pack", "Python batcher, rows in RAM"
    return Benchmark(
        "Sequences, log-normal lengths",
        [
            Entry(padded, epoch, {"path": path, "rule": padded}),
            Entry(packed, epoch, {"path": path, "rule": packed}),
            Entry(f"{padded} at 64 MiB", epoch, {"path": path, "rule": padded, "memory": "64MiB"}),
            Entry(python, python_batcher),
        ],
        [
            Goal("real / padded tokens", figure_of(padded, "real_per_padded"), at_least=0.993),
            Goal("real tokens / budget", figure_of(padded, "real_per_budget"), at_least=0.975),
            Goal("batches that recur", figure_of(padded, "recurring"), at_most=0.1),
            Goal(
                "Pack: real tokens / budget", figure_of(packed, "real_per_budget"), at_least=0.995
            ),
            Goal("TokenBudget / Python batcher", ratio(padded, python), at_least=5),
        ],
        warm=[path],
    )


def _mixture(work: Path) -> Benchmark:
    files = [
        workloads.written(work / f"sequences_{first}.bin", partial(_write_part, first, last))
        for first, last in ((0, FIRST_FILE_ROWS), (FIRST_FILE_ROWS, ROWS))
    ]
    paths = [str(file) for file in files]
    entries, goals = [Entry("Pack", two_files, {"paths": paths, "unit": None})], []
    for unit in ("tokens", "rows"):
        name = f"Shares of {unit}"
        entries.append(Entry(name, two_files, {"paths": paths, "unit": unit}))
        goals += [
            Goal(f"{name} / Pack", ratio(name, "Pack"), at_least=0.8),
            Goal(f"{name}: error over the epoch", figure_of(name, "error_in_epoch"), at_most=0.01),
            Goal(
                f"{name}: worst error in 100 batches",
                figure_of(name, "error_in_100_batches"),
                at_most=0.05,
            ),
        ]
    return Benchmark("Sequences, a mixture of two token files", entries, goals, warm=files)


def _openchat(path: Path) -> Benchmark:
    entries = []
    for rule, drop_last in (("TokenBudget", False), ("Pack", False), ("Pack", True)):
        name = f"{rule}, drop_last" if drop_last else rule
        arguments = {"path": path, "rule": rule, "drop_last": drop_last}
        entries.append(Entry(name, openchat, arguments, once=True))
    return Benchmark("Sequences, OpenChat lengths on 8 ranks", entries)


def benchmarks(work: Path) -> list[Benchmark]:
    lengths = Path(os.environ.get("BATCHMILL_CORPUS", "")) / "classic/openchat_v1_lengths.json"
    if not lengths.exists():
        print("skipping the OpenChat lengths: BATCHMILL_CORPUS does not hold them")
        return [_log_normal(work), _mixture(work)]
    return [_log_normal(work), _mixture(work), _openchat(lengths)]
