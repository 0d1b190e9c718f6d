"""How datasets and explanations look in a notebook."""

from __future__ import annotations

import base64
import struct
import zlib
from collections.abc import Callable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from batchmill import _core

if TYPE_CHECKING:
    from batchmill._data.dataset import Dataset
    from batchmill._data.schema import Field

_MOST_FIELDS = 100
_MOST_IMAGE_FIELDS = 4
_MOST_PIXELS = 1 << 22


def _text(value: object) -> str:
    return escape("".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value)))


def _png(pixels: NDArray[np.uint8]) -> str:
    """A data URL for (height, width, 3) pixels."""

    def part(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    height, width, _ = pixels.shape
    header = part(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    lines = part(b"IDAT", zlib.compress(b"".join(b"\0" + line.tobytes() for line in pixels)))
    png = b"\x89PNG\r\n\x1a\n" + header + lines + part(b"IEND", b"")
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _channel_axis(field: Field) -> int | None:
    """Where a row has its colours once it has three axes, or None if it is no image."""
    shape = [size or 0 for size in field.shape]
    if field.kind != "dense" or field.dtype.kind not in "uf" or np.prod(shape) > _MOST_PIXELS:
        return None
    shape += [1] * (len(shape) == 2)
    for axis in (2, 0) if len(shape) == 3 else ():
        if shape[axis] in (1, 3, 4) and min(np.delete(shape, axis)) >= 8:
            return axis
    return None


def _thumbnail(image: NDArray[Any], channel_axis: int) -> str:
    image = np.moveaxis(np.atleast_3d(image), channel_axis, 2)[..., :3]
    step = -(-max(image.shape) // 96)
    image = image[::step, ::step]
    if image.dtype != np.uint8:
        image = np.nan_to_num(image.astype(np.float64), posinf=0, neginf=0)
        image = (255 * (image - image.min()) / (np.ptp(image) or 1)).astype(np.uint8)
    source = _png(np.broadcast_to(image, (*image.shape[:2], 3)))
    return f'<img src="{source}" height="48" style="display:inline;image-rendering:pixelated">'


def _thumbnails(ds: Dataset, name: str, channel_axis: int) -> str:
    try:
        images = ds.select(name)[:6][name]
    except _core.Error as error:
        return _text(error)
    return " ".join(_thumbnail(image, channel_axis) for image in images)


def dataset_html(ds: Dataset) -> str:
    """The schema as a table, with the first rows of image fields."""
    lines = []
    pictured = 0
    for field in list(ds.schema.values())[:_MOST_FIELDS]:
        names = field.categories or field.columns or list(field.enum or ())
        values = ", ".join(map(_text, names[:5])) + (f", ... ({len(names):,})" * (len(names) > 5))
        if (axis := _channel_axis(field)) is not None and pictured < _MOST_IMAGE_FIELDS:
            pictured += 1
            values = _thumbnails(ds, field.name, axis)
        kind = "categorical" if field.categories is not None else field.kind
        cells = [*map(_text, (field.name, kind, field.dtype, field.shape)), values]
        lines.append("".join(f'<td style="text-align:left">{cell}</td>' for cell in cells))
    head = "".join(
        f"<th>{title}</th>" for title in ("field", "kind", "dtype", "row shape", "values")
    )
    return (
        f"<p><b>batchmill.Dataset</b>: {len(ds):,} rows, {len(ds.schema):,} fields</p>"
        f"<table>{''.join(f'<tr>{line}</tr>' for line in [head, *lines])}</table>"
    )


class Explanation(str):
    """Text that a prompt shows unquoted, and a notebook with a picture of the first batches."""

    _rows: int
    _first_batches: Callable[[], Sequence[Sequence[int]]]

    @classmethod
    def _of(cls, text: str, rows: int, first_batches: Callable[[], Sequence[Sequence[int]]]) -> str:
        explanation = cls(text)
        explanation._rows, explanation._first_batches = rows, first_batches
        return explanation

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def _repr_html_(self) -> str:
        text = "<pre>" + "\n".join(map(_text, self.split("\n"))) + "</pre>"
        batches = self._first_batches()
        if not batches:
            return text
        width = min(600, self._rows)
        pixels = np.full((len(batches), width, 3), 240, np.uint8)
        for line, rows in zip(pixels, batches, strict=True):
            line[np.asarray(rows, np.int64) * width // self._rows] = 31, 111, 235
        return (
            f'{text}<img src="{_png(pixels)}" style="width:600px;height:{6 * len(batches)}px;'
            f'image-rendering:pixelated"><p>The first {len(batches)} batches, one a line. Each '
            f"mark is a row that it draws, from row 0 on the left to {self._rows - 1:,}.</p>"
        )
