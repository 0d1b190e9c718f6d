"""Token batches from a stream of dicts whose length is not known."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import reduce
from inspect import signature
from itertools import islice
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from batchmill._arguments import integer, optional_module
from batchmill._messages import warn
from batchmill._transforms.sequences import TokenBudget

if TYPE_CHECKING:
    import torch
else:
    torch = optional_module("torch", "batchmill.compat.TokenBatchDataset")

_Element = Mapping[str, Any]
_Numbered = list[tuple[int, _Element]]


def _stack_padded(tensors: Sequence[Any], padding_value: float, axes: int) -> torch.Tensor:
    rows = [torch.as_tensor(tensor) for tensor in tensors]
    if not rows:
        raise ValueError("expected at least one tensor")
    rest = rows[0].shape[axes:]
    for number, row in enumerate(rows):
        if row.ndim < axes or row.shape[axes:] != rest:
            raise ValueError(
                f"expected tensors that differ only along {axes} leading axes, but tensor "
                f"{number} has the shape {tuple(row.shape)} and tensor 0 {tuple(rows[0].shape)}"
            )
    # torch takes an empty list for floats, which must not decide the type of the batch.
    dtype = reduce(
        torch.promote_types, [row.dtype for row in rows if row.numel()] or [rows[0].dtype]
    )
    sizes = [max(row.shape[axis] for row in rows) for axis in range(axes)]
    batch = rows[0].new_full((len(rows), *sizes, *rest), padding_value, dtype=dtype)
    for number, row in enumerate(rows):
        place: tuple[Any, ...] = (number, *map(slice, row.shape[:axes]))
        batch[place] = row
    return batch


def batchify(tensors: Sequence[Any], padding_value: float = 0) -> torch.Tensor:
    """Stack tensors, padded at the end of their first axis. The dtype is kept."""
    return _stack_padded(tensors, padding_value, 1)


def batchify_matrices(tensors: Sequence[Any], padding_value: float = 0) -> torch.Tensor:
    """Stack tensors, padded at the ends of their first two axes. The dtype is kept."""
    return _stack_padded(tensors, padding_value, 2)


@contextmanager
def _as_only_reader() -> Iterator[None]:
    """Hide the DataLoader worker from a source that would yield only that worker's share."""
    state = torch.utils.data._utils.worker
    info, state._worker_info = state._worker_info, None
    try:
        yield
    finally:
        state._worker_info = info


def _limit(name: str, value: int | None) -> int | None:
    return None if value is None or value == -1 else integer(name, value, 1)


def _renumbered(elements: Iterable[_Element], numbers: Mapping[int, int]) -> _Numbered:
    """An element that a subclass made anew counts from the start of its section."""
    first = min(numbers.values(), default=0)
    return [(numbers.get(id(one), place), one) for place, one in enumerate(elements, first)]


class TokenBatchDataset(torch.utils.data.IterableDataset[dict[str, Any]]):
    """Batches of at most `tokens_per_batch` padded tokens, from a stream of dicts.

    Each pass takes `section_size` elements at a time from a fresh `dataset_iterator_func()`, which
    a subclass may define as a method. `prebatch` sorts a section by `len(element[main_field])`,
    with jitter and shuffled batches if `shuffle`, seeded by torch's generator. Elements longer than
    `max_length` or the budget are discarded with a warning. None or -1 turns a limit off.

    `fields_batchers` maps each field to keep to a callable on its list of values, or to None for
    the list itself. Use it as `DataLoader(dataset, batch_size=None)`. Only the first worker reads
    the stream, unless `sharded` says that each worker's stream is its own share.
    """

    # For messages: each element's place in the stream by its id, while a subclass has the section.
    _numbers: Mapping[int, int] = MappingProxyType({})
    _has_warned = False

    def __init__(
        self,
        dataset_iterator_func: Callable[[], Iterable[_Element]] | None,
        tokens_per_batch: int,
        max_batch_size: int | None,
        main_field: str,
        fields_batchers: Mapping[str, Callable[[list[Any]], Any] | None] | None,
        section_size: int,
        prebatch: bool,
        shuffle: bool,
        max_length: int | None,
        *,
        sharded: bool = False,
    ) -> None:
        super().__init__()
        if dataset_iterator_func is not None:
            self.dataset_iterator_func = dataset_iterator_func
        if not callable(getattr(self, "dataset_iterator_func", None)):
            raise TypeError(
                "expected a callable dataset_iterator_func, or a subclass that defines that method"
            )
        self.tokens_per_batch = integer("tokens_per_batch", tokens_per_batch, 1)
        self.max_batch_size = _limit("max_batch_size", max_batch_size)
        self.main_field = main_field
        self.fields_batchers = fields_batchers
        self.section_size = integer("section_size", section_size, 1)
        self.prebatch = prebatch
        self.shuffle = shuffle
        self.max_length = _limit("max_length", max_length)
        self.sharded = sharded
        if shuffle and not prebatch:
            warn("shuffle has no effect without prebatch: elements come in the stream's order")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if not self._overrides("materialize_batches"):
            yield from self._pass()
        elif not signature(self.materialize_batches).parameters:
            yield from self.materialize_batches()
        else:
            self._has_warned = False
            for section in self._sections():
                self._numbers = {id(element): number for number, element in section}
                yield from self.materialize_batches([element for _, element in section])

    def prebatch_elements(self, elements: Sequence[_Element]) -> list[_Element]:
        """A section in the order in which to cut it. With `prebatch`, a subclass's is used."""
        lengths = [self._length(*row) for row in _renumbered(elements, self._numbers)]
        batches = self._cut([min(length, self._longest) for length in lengths], sort=True)
        return [elements[index] for batch in batches for index in batch]

    def materialize_batches(
        self, elements: Iterable[_Element] | None = None
    ) -> list[dict[str, Any]]:
        """The batches of one section, or else of a whole pass.

        A subclass's is called for each section, or once a pass if it takes no argument.
        """
        if elements is None:
            return list(self._pass())
        return list(self._batches(_renumbered(elements, self._numbers)))

    def _overrides(self, name: str) -> bool:
        return getattr(getattr(self, name), "__func__", None) is not vars(TokenBatchDataset)[name]

    @property
    def _longest(self) -> int:
        return min(self.tokens_per_batch, self.max_length or self.tokens_per_batch)

    def _pass(self) -> Iterator[dict[str, Any]]:
        self._has_warned = False
        for section in self._sections():
            yield from self._batches(section)

    def _batches(self, section: _Numbered) -> Iterator[dict[str, Any]]:
        sort = self.prebatch
        if sort and self._overrides("prebatch_elements"):
            self._numbers = numbers = {id(element): number for number, element in section}
            ordered = self.prebatch_elements([element for _, element in section])
            section, sort = _renumbered(ordered, numbers), False
        kept: _Numbered = []
        lengths = []
        longest = self._longest
        for number, element in section:
            length = self._length(number, element)
            if length <= longest:
                kept.append((number, element))
                lengths.append(length)
            elif not self._has_warned:
                self._has_warned = True
                warn(
                    f"discarding every element whose {self.main_field!r} is longer than "
                    f"{longest}; the first is row {number}, with {length}"
                )
        for indices in self._cut(lengths, sort):
            yield self._collate([kept[index] for index in indices])

    def _cut(self, lengths: list[int], sort: bool) -> list[list[int]]:
        budget = TokenBudget(
            self.tokens_per_batch,
            max_rows=self.max_batch_size,
            section_rows=max(self.section_size, len(lengths)),
            sort=sort,
        )._native()
        return budget.cut(lengths, int(torch.randint(2**62, ())) if sort and self.shuffle else None)

    def _sections(self) -> Iterator[_Numbered]:
        # Workers cannot take turns: a stream may come in another order in each process.
        worker = torch.utils.data.get_worker_info()
        alone = worker is not None and not self.sharded
        if worker is not None and alone and worker.id > 0:
            return
        reading = _as_only_reader if alone else nullcontext
        with reading():
            stream = enumerate(self.dataset_iterator_func())
        while True:
            with reading():
                section = list(islice(stream, self.section_size))
            if not section:
                return
            yield section

    def _length(self, number: int, element: _Element) -> int:
        if (value := element.get(self.main_field)) is None:
            raise ValueError(f"row {number} of the stream lacks the field {self.main_field!r}")
        return len(value)

    def _collate(self, rows: _Numbered) -> dict[str, Any]:
        batchers = self.fields_batchers
        if batchers is None:
            batchers = {name: None for _, element in rows for name in element}
        batch = {}
        for name, batcher in batchers.items():
            values = [element.get(name) for _, element in rows]
            lacking = [row[0] for row, value in zip(rows, values, strict=True) if value is None]
            if len(lacking) == len(rows):
                continue
            if lacking:
                raise ValueError(
                    f"row {min(lacking)} of the stream lacks the field {name!r}, which other rows "
                    "of its batch have"
                )
            batch[name] = values if batcher is None else batcher(values)
        return batch
