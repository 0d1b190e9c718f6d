"""The README's figures and chart, from the stored results."""

from html import escape
from typing import Any

from harness import ROOT
from report import number, table

BEGIN, END = "<!-- `make bench` writes these tables. -->", "<!-- End of the tables. -->"

# A row's name, and the module and the entry that it shows.
FIRST_EPOCH = {
    "batchmill": ("atlas", "1M cells, 256 MiB, batches of 256"),
    "scDataset, blocks of 16": ("atlas", "scDataset, blocks of 16"),
    "scDataset, blocks of 128": ("atlas", "scDataset, blocks of 128"),
    "annbatch, on its shuffled copy": ("atlas", "annbatch"),
    "batchmill, 10M cells in 2 GiB": ("atlas", "10M cells, 2 GiB, batches of 4,096"),
}
LATER_EPOCHS = {
    "1M cells by 2,000 chosen genes, kept in 2 GiB": ("atlas", "2,000 genes of 1M cells, 2 GiB"),
    "100,000 cells, kept in 512 MiB": ("atlas", "all genes, 512 MiB"),
    "100,000 cells from a disk cache, in 128 MiB": ("disk_cache", "second epoch"),
}
IMAGES = {
    "batchmill": ("jpeg", "batchmill, folder"),
    "SPDL": ("jpeg", "SPDL, 2 threads"),
    "torchvision's decode_jpeg in a DataLoader": ("jpeg", "torchvision's decode_jpeg, 2 workers"),
    "Pillow in a DataLoader": ("jpeg", "Pillow, 2 workers"),
}


def _rows(results: dict[str, Any], wanted: dict[str, tuple[str, str]]) -> dict[str, Any]:
    return {
        name: one["entries"][entry]
        for name, (module, entry) in wanted.items()
        for one in results.get(module, {}).get("tables", [])
        if entry in one["entries"]
    }


def _table(title: str, rows: dict[str, Any], columns: dict[str, str]) -> str:
    lines = [[name, *(number(one.get(key)) for key in columns)] for name, one in rows.items()]
    return table([title, *columns.values()], lines) if rows else ""


def _chart(rows: dict[str, Any]) -> str:
    parts = [
        '<text x="10" y="22" font-weight="bold">First epoch: cells a second, and mixing</text>'
    ]
    rates = {
        name: one.get("rows_per_s_with_conversion", one["rows_per_s"]) for name, one in rows.items()
    }
    for place, (name, one) in enumerate(rows.items()):
        width, y = 330 * rates[name] / max(rates.values()), 38 + 28 * place
        colour = "#1f6feb" if name.startswith("batchmill") else "#9aa4b0"
        label = name.replace("on its shuffled copy", "with its conversion")
        figures = f"{number(rates[name])} at {number(one['entropy'])}"
        parts += [
            f'<text x="220" y="{y + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="230" y="{y}" width="{width:.1f}" height="20" fill="{colour}"/>',
            f'<text x="{236 + width:.0f}" y="{y + 15}">{figures}</text>',
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="690" height="{46 + 28 * len(rows)}" '
        'font-family="sans-serif" font-size="14">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def tables(results: dict[str, Any]) -> str:
    cells = {"rows_per_s": "cells/s"}
    first = {**cells, "entropy": "mixing", "conversion_s": "conversion first, s"}
    return (
        _table("First epoch, 1M cells in 256 MiB", _rows(results, FIRST_EPOCH), first)
        + _table("Later epochs", _rows(results, LATER_EPOCHS), cells)
        + _table("JPEG to ImageNet's batches", _rows(results, IMAGES), {"rows_per_s": "images/s"})
    )


def publish(results: dict[str, Any]) -> None:
    readme = ROOT / "README.md"
    before, _, rest = readme.read_text().partition(BEGIN)
    readme.write_text(f"{before}{BEGIN}\n\n{tables(results)}{rest[rest.index(END) :]}")
    if rows := _rows(results, FIRST_EPOCH):
        (ROOT / "docs/speed.svg").write_text(_chart(rows))
