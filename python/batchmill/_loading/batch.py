"""The dict that a loader yields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from batchmill._frameworks import imports
from batchmill._loading import output


class Batch(dict[str, Any]):
    """The fields of some rows.

    `rows` holds their numbers in the dataset, and `lengths[name]` the true lengths of a padded
    field. Both are NumPy arrays, whatever the fields are. They are not items, so they are lost
    where a framework builds a new dict from the items, as `jax.jit` does; the loader's `row_field`
    makes the row numbers an item.
    """

    def __init__(
        self,
        fields: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
        /,
        *,
        rows: Any = None,
        lengths: Mapping[str, Any] | None = None,
    ) -> None:
        imports.catch_up()
        super().__init__(fields)
        self.rows: Any = getattr(fields, "rows", None) if rows is None else rows
        self.lengths: dict[str, Any] = {**(lengths or getattr(fields, "lengths", None) or {})}

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that the receiving process knows the class as a pytree.
        return type(self), (dict(self),), vars(self)

    def copy(self) -> Batch:
        """A batch with the same arrays, `rows` and `lengths`."""
        return Batch(self)

    def to(self, device: Any, **options: Any) -> Batch:
        """A batch with its arrays on `device`. Strings and numbers stay as they are.

        NumPy and SciPy arrays become torch tensors, or JAX arrays if `device` is a JAX device or
        sharding. `options`, such as `non_blocking`, go to `torch.Tensor.to`.
        """
        return Batch(output.moved(self, device, options), rows=self.rows, lengths=self.lengths)


def of_parts(fields: dict[str, Any], rows: Any, lengths: dict[str, Any]) -> Batch:
    """The constructor's work, less what a loader need not repeat for each batch."""
    batch = Batch.__new__(Batch)
    batch.update(fields)
    batch.rows = rows
    batch.lengths = lengths
    return batch


def _register_pytree(register: Any) -> None:
    key = imports.imported("jax.tree_util", "DictKey")

    # Sorted like a dict. With `rows` in the tree's structure, each batch would compile anew.
    def flatten(batch: Batch) -> tuple[list[Any], tuple[str, ...]]:
        names = tuple(sorted(batch))
        return [(key(name), batch[name]) for name in names], names

    register(Batch, flatten, lambda names, values: Batch(zip(names, values, strict=True)))


def _collate(items: list[Batch], *, collate_fn_map: Any = None) -> Batch:
    """torch would copy the first item, and with it that item's `rows`."""
    collate = imports.imported("torch.utils.data._utils.collate", "collate")
    fields = collate([dict(item) for item in items], collate_fn_map=collate_fn_map)
    rows = [item.rows for item in items]
    return Batch(
        fields,
        rows=None if any(one is None for one in rows) else np.stack(rows),
        lengths={name: np.stack([one.lengths[name] for one in items]) for name in items[0].lengths},
    )


imports.once_imported("jax.tree_util", "register_pytree_with_keys", _register_pytree)
imports.once_imported(
    "torch.utils.data._utils.collate",
    "default_collate_fn_map",
    lambda functions: functions.update({Batch: _collate}),
)
