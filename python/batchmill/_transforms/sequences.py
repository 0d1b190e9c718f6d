"""Batches of ragged rows: cut by a token budget, packed, and padded."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass

from batchmill import _core
from batchmill._arguments import flag, integer, member, number, text
from batchmill._loading.options import Batching
from batchmill._transforms.base import Transform


@dataclass(frozen=True)
class _TokenBatching(Batching):
    tokens: int
    field: str = "input_ids"
    max_rows: int | None = None
    max_length: int | None = None
    overlong: str = "error"
    _: KW_ONLY
    labels: bool = False
    section_rows: int = _core.DEFAULT_SECTION_ROWS
    jitter: float | None = None

    def __post_init__(self) -> None:
        self._native().check()

    @abstractmethod
    def _native(self) -> _core.TokenBudget | _core.Pack: ...

    def _configure(self, options: _core.LoaderOptions) -> None:
        self._native().configure(options)

    def _fill(self, native: _core.TokenBudget | _core.Pack) -> None:
        native.tokens = integer("tokens", self.tokens)
        native.field = text(self.field, "the name of a field")
        if self.max_rows is not None:
            native.max_rows = integer("max_rows", self.max_rows)
        if self.max_length is not None:
            native.max_length = integer("max_length", self.max_length)
        native.overlong = member("overlong", self.overlong, _core.Overlong)
        native.labels = flag("labels", self.labels)
        native.section_rows = integer("section_rows", self.section_rows)
        if self.jitter is not None:
            native.jitter = float(number("jitter", self.jitter))


@dataclass(frozen=True, kw_only=True)
class TokenBudget(_TokenBatching):
    """Padded batches in which the rows times the longest row of `field` never exceed `tokens`.

    A batch also has an `attention_mask`, and with `labels` the ids with -100 on padding. A row
    longer than `max_length` or the budget is an "error", or `overlong` says to "drop", "truncate"
    or "split" it. A batch has at most `max_rows` rows.

    Rows are sorted by length inside sections of at most `section_rows`, unless `sort` is false.
    Under a shuffle they are sorted as if up to the fraction `jitter` longer; the default changes
    most batches each epoch and adds little padding. The padded length is a multiple of
    `length_multiple`, and a batch of more than `row_multiple` rows has a multiple of that.
    """

    sort: bool = True
    length_multiple: int = 1
    row_multiple: int = 1

    def _native(self) -> _core.TokenBudget:
        native = _core.TokenBudget()
        self._fill(native)
        native.sort = bool(self.sort)
        native.length_multiple = integer("length_multiple", self.length_multiple)
        native.row_multiple = integer("row_multiple", self.row_multiple)
        return native


@dataclass(frozen=True, kw_only=True)
class Pack(_TokenBatching):
    """Batches of whole rows laid end to end, at most `tokens` long, by best-fit decreasing.

    `field` has the shape (1, T). A batch also has the `position_ids`, `cu_seq_lens_q/k` and
    `max_length_q/k` of transformers' padding-free path, and with `labels` the ids with -100 at the
    start of each row. Each row's positions count from `position_start`. `fixed` pads each batch to
    exactly `tokens`, as one more sequence whose labels are -100. `seq_idx` adds each token's row
    within the batch. The other arguments mean what they do for `TokenBudget`.
    """

    position_start: int = 0
    fixed: bool = False
    seq_idx: bool = False

    def _native(self) -> _core.Pack:
        native = _core.Pack()
        self._fill(native)
        native.position_start = integer("position_start", self.position_start)
        native.fixed = flag("fixed", self.fixed)
        native.seq_idx = flag("seq_idx", self.seq_idx)
        return native


@dataclass(frozen=True)
class Pad(Transform):
    """Pad a ragged field with `value` on one `side`, to a length that is a `multiple`.

    The value is by default 0, or -100 for stored labels.
    The side is by default that of a padded field with the same lengths, else "right". `mask` adds
    an `attention_mask`, and `labels` a copy of the values with -100 on padding; give a string for
    another name. Rows with two varying axes are padded on both.
    """

    value: float | None = None
    side: str | None = None
    _: KW_ONLY
    multiple: int = 1
    mask: bool | str = False
    labels: bool | str = False

    def _native_for(self, field: str) -> _core.Transform:
        padding = _core.Padding()
        if self.value is not None:
            padding.value = number("value", self.value)
        if self.side is not None:
            padding.side = member("side", self.side, _core.Side)
        padding.multiple = integer("multiple", self.multiple)
        for option, usual in (("mask", "attention_mask"), ("labels", "labels")):
            asked = getattr(self, option)
            if isinstance(asked, str):
                setattr(padding, option, asked)
            elif flag(option, asked):
                setattr(padding, option, usual)
        return _core.pad(field, padding)
