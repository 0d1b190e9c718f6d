"""Matching the figures of `Normalize` to a field's genes, where a pandas index names them."""

from typing import Any

import numpy as np

from batchmill._messages import shown


def labels_of(figures: Any) -> list[str] | None:
    """The names of several figures in a Series, or in a frame's only row or column."""
    series = figures.squeeze() if hasattr(figures, "iloc") else None
    if series is None or np.ndim(series) != 1:
        return None
    labels = series.index.tolist()
    # Integers could be positions as well as Entrez ids.
    return labels if all(isinstance(label, str) for label in labels) else None


def in_order_of(names: list[str] | None, figures: Any, what: str) -> Any:
    """The figure of each name. Figures stay in their places if no label speaks against that."""
    labels = labels_of(figures)
    if labels is None or names is None:
        return figures
    wanted = set(names)
    pairs = zip(labels, names, strict=False)
    misplaced = [(label, name) for label, name in pairs if label != name and label in wanted]
    if len(labels) == len(names) and not misplaced:
        return figures
    places = {label: place for place, label in enumerate(labels) if label in wanted}
    if sum(label in wanted for label in labels) == len(places) == len(names):
        return np.ravel(figures)[[places[name] for name in names]]
    if len(labels) != len(names):
        return figures  # C++ compares their number with the shape that reaches the transform.
    label, name = misplaced[0]
    raise ValueError(
        f"{what} has {shown(label)} in the place of {shown(name)}, and cannot be put in order "
        "since a name is missing or comes twice; pass to_numpy() to go by position"
    )
