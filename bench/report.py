"""Benchmark results as JSON and as Markdown."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import PEERS, ROOT

PACKAGES = (
    "numpy scipy h5py anndata torch datasets pyarrow scDataset annbatch cell-load zarrs "
    "torchvision scvi-tools pillow webdataset spdl timm"
)
COLUMNS = {
    "rows_per_s": "rows/s",
    "first_batch_s": "first batch, s",
    "peak_mib": "peak MiB",
    "entropy": "label entropy",
}
NOT_SHOWN = {"rows", "seconds"}
MARKER = "<!-- Everything below is written by `make bench`. -->"


def _versions(python: str | Path) -> str:
    listing = subprocess.check_output([python, "-m", "pip", "list", "--format=json"], text=True)
    wanted = PACKAGES.lower().split()
    found = [one for one in json.loads(listing) if one["name"].lower() in wanted]
    return ", ".join(f"{one['name']} {one['version']}" for one in found)


def setting(rounds: int) -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.split(": ")[1] for line in lines if "model name" in line), platform.machine()
    )
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return {
        "Machine": f"{len(os.sched_getaffinity(0))} cores of {model}, {memory:.0f} GiB",
        "Rounds": str(rounds),
        "Beside batchmill": _versions(sys.executable),
        "Peers": _versions(PEERS) if PEERS.exists() else "not installed",
    }


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    return "".join("| " + " | ".join(line) + " |\n" for line in lines) + "\n"


def _goal_line(goal: dict[str, Any]) -> str:
    value, least, most = goal["value"], goal["at_least"], goal["at_most"]
    if value is None:
        return f"- {goal['name']}: not measured\n"
    line = f"- {goal['name']}: {number(value)}"
    lowest, highest = number(min(goal["rounds"])), number(max(goal["rounds"]))
    if lowest != highest:
        line += f" ({lowest} to {highest})"
    if least is not None:
        line += f", which {'meets' if value >= least else '**misses**'} at least {least:,}"
    if most is not None:
        line += f", which {'meets' if value <= most else '**misses**'} at most {most:,}"
    return line + "\n"


def section(result: dict[str, Any]) -> str:
    entries = result["entries"]
    used = {key: None for figures in entries.values() for key, value in figures.items() if value}
    keys = [key for key in {**COLUMNS, **used} if key in used and key not in NOT_SHOWN]
    text = f"### {result['title']}\n\n" + table(
        ["", *(COLUMNS.get(key, key.replace("_", " ")) for key in keys)],
        [[name, *(number(one.get(key)) for key in keys)] for name, one in entries.items()],
    )
    if result["goals"]:
        text += "".join(map(_goal_line, result["goals"])) + "\n"
    return text


def publish(results: dict[str, Any], stored: Path) -> None:
    stored.write_text(json.dumps(results, separators=(",", ":")) + "\n")
    page = ROOT / "docs/performance.md"
    text = page.read_text().partition(MARKER)[0] + MARKER + "\n\n"
    # Modules may be run apart, so each says how its setting differs from that of the one before.
    shown: dict[str, str] = {}
    for module in results.values():
        changed = [item for item in module["setting"].items() if item not in shown.items()]
        if changed:
            text += "From here on:\n\n" if shown else ""
            text += "".join(f"- {name}: {value}\n" for name, value in changed) + "\n"
        shown = module["setting"]
        text += "".join(map(section, module["tables"]))
    page.write_text(text.rstrip() + "\n")
