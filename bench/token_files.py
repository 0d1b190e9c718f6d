"""A shuffled first epoch over token files: a flat one, and Parquet lists that are packed."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import workloads
from harness import Benchmark, Entry, Goal, Meter, ratio

MEMORY, VOCABULARY = "256MiB", 50_257
FLAT_ROWS, LENGTH, BATCH = 250_000, 2048, 32
DOCUMENTS, SHARDS, GROUP_ROWS, TOKENS = 400_000, 4, 1000, 8192


def _tokens(count: int, seed: int) -> Any:
    """Ids whose frequencies fall with their rank, as those of text do."""
    return (VOCABULARY ** np.random.default_rng(seed).random(count, np.float32)).astype(np.int32)


def _write_flat(path: Path) -> None:
    with path.open("wb") as file:
        for part in range(50):
            file.write(_tokens(FLAT_ROWS // 50 * LENGTH, part).astype(np.uint16).tobytes())


def _lengths() -> Any:
    return np.random.default_rng(0).lognormal(5.8, 0.9, DOCUMENTS).clip(4, 2048).astype(np.int32)


def _write_parquet(folder: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    folder.mkdir(exist_ok=True)
    for shard, lengths in enumerate(np.split(_lengths(), SHARDS)):
        offsets = np.r_[0, np.cumsum(lengths)]
        rows = pa.ListArray.from_arrays(offsets, _tokens(offsets[-1], shard))
        pq.write_table(pa.table({"input_ids": rows}), folder / f"{shard}.parquet", GROUP_ROWS)


def flat_epoch(meter: Meter, path: str) -> None:
    import torch

    import batchmill as bm

    rows = []
    with meter:
        ds = bm.open(path, dtype="uint16", sequence_length=LENGTH)
        widen = [bm.Cast("input_ids", "int64")]
        for batch in bm.Loader(
            ds, BATCH, shuffle=True, memory=MEMORY, transforms=widen, to="torch"
        ):
            meter.batch(len(batch.rows))
            rows.append(batch.rows)
    assert np.array_equal(np.sort(np.concatenate(rows)), np.arange(FLAT_ROWS))
    assert batch["input_ids"].dtype == torch.int64
    stored = np.memmap(path, np.uint16, "r").reshape(-1, LENGTH)
    assert np.array_equal(batch["input_ids"], stored[batch.rows])


def memmap_epoch(meter: Meter, path: str, workers: int) -> None:
    import torch

    class Rows(torch.utils.data.Dataset[Any]):
        tokens = np.memmap(path, np.uint16, "r").reshape(-1, LENGTH)

        def __len__(self) -> int:
            return len(self.tokens)

        def __getitem__(self, row: int) -> Any:
            return torch.from_numpy(self.tokens[row].astype(np.int64))

    with meter:
        for batch in torch.utils.data.DataLoader(Rows(), BATCH, shuffle=True, num_workers=workers):
            meter.batch(len(batch))


def parquet_epoch(meter: Meter, path: str) -> None:
    import pyarrow.parquet  # noqa: F401
    import torch  # noqa: F401

    import batchmill as bm

    rows = []
    with meter:
        ds = bm.open(path)
        for batch in bm.Loader(
            ds, batching=bm.Pack(TOKENS), shuffle=True, memory=MEMORY, to="torch"
        ):
            meter.batch(len(batch.rows))
            rows.append(batch.rows)
    assert np.array_equal(np.sort(np.concatenate(rows)), np.arange(DOCUMENTS))
    assert batch["input_ids"].numel() == _lengths()[batch.rows].sum()


def streaming_epoch(meter: Meter, path: str, workers: int) -> None:
    """Its batches have as many rows as the mean one of `Pack`, and so as many tokens."""
    os.environ.update(
        HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0"
    )
    import datasets
    import torch
    from transformers import DataCollatorWithFlattening

    shards = sorted(map(str, Path(path).iterdir()))
    rows = round(TOKENS / _lengths().mean())
    collator = DataCollatorWithFlattening(return_flash_attn_kwargs=True)
    with meter:
        stream = datasets.load_dataset("parquet", data_files=shards, split="train", streaming=True)
        for batch in torch.utils.data.DataLoader(
            stream.shuffle(seed=0), rows, collate_fn=collator, num_workers=workers
        ):
            if meter.batch(len(batch["cu_seq_lens_q"]) - 1) > 20:
                break


def _against(title: str, ours: Entry, peer: str, function: Any, files: list[Path]) -> Benchmark:
    peers = [
        Entry(f"{peer}, {workers} workers", function, {**ours.arguments, "workers": workers})
        for workers in (0, 2)
    ]

    def over_fastest(figures: Any) -> float:
        return min(ratio(ours.name, entry.name)(figures) for entry in peers)

    goal = Goal(f"batchmill / fastest {peer}", over_fastest, at_least=3)
    return Benchmark(title, [ours, *peers], [goal], warm=files)


def benchmarks(work: Path) -> list[Benchmark]:
    flat = workloads.written(work / "tokens.bin", _write_flat)
    shards = workloads.written(work / "token_lists", _write_parquet)
    return [
        _against(
            "Flat uint16 tokens, rows of 2,048",
            Entry("batchmill", flat_epoch, {"path": flat}),
            "memmap in a DataLoader",
            memmap_epoch,
            [flat],
        ),
        _against(
            "Parquet token lists, packed",
            Entry("batchmill", parquet_epoch, {"path": shards}),
            "Hugging Face streaming",
            streaming_epoch,
            list(shards.iterdir()),
        ),
    ]
