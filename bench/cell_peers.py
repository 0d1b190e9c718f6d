from pathlib import Path

from harness import Entry


def on_h5ad(path: Path) -> list[Entry]:
    return []


def on_copies(path: Path) -> list[Entry]:
    return []
