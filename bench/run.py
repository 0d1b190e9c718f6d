"""Runs the benchmarks: all of them, or the modules named."""

import argparse
import importlib
import json
import os
from pathlib import Path

import harness
import headline
import report

MODULES = [
    "cells",
    "atlas",
    "disk_cache",
    "zarr_cells",
    "many_files",
    "single_cell",
    "genes",
    "screens",
    "scvi_epoch",
    "images",
    "jpeg",
    "pretrained",
    "tables",
    "sequences",
    "token_files",
    "cifar",
    "matrix",
    "scale",
    "many_rows",
    "remote",
    "gpu",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=MODULES)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="run the entries whose name holds this")
    parser.add_argument("--publish", action="store_true", help="rewrite the manual's figures")
    options = parser.parse_args()
    work = Path(os.environ.get("BATCHMILL_BENCH_DATA", harness.ROOT / "build/bench"))
    work.mkdir(parents=True, exist_ok=True)

    stored = harness.ROOT / "bench/results.json"
    results = json.loads(stored.read_text()) if stored.exists() else {}
    for name in options.modules:
        tables = []
        for benchmark in importlib.import_module(name).benchmarks(work):
            tables.append(harness.run(benchmark, options.rounds, options.only))
            print(report.section(tables[-1]), flush=True)
        if options.publish:
            results[name] = {"setting": report.setting(options.rounds), "tables": tables}
            report.publish({key: results[key] for key in MODULES if key in results}, stored)
            headline.publish(results)


if __name__ == "__main__":
    main()
