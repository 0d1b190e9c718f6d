"""The converters that the views of an AnnCollection apply."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from batchmill._messages import shown

Converter = Callable[[Any], Any]


@dataclass(frozen=True)
class OnTop:
    """A loader's default converter, which follows whatever `below` does."""

    below: Any
    top: Converter


def check_convert(convert: Any) -> Any:
    if not (convert is None or callable(convert) or isinstance(convert, Mapping | OnTop)):
        raise TypeError(f"expected a callable or a dict for convert, found {shown(convert)}")
    return convert


def converters_for(convert: Any, field: str) -> list[Converter]:
    """What is applied to a field such as "X" or "obs/donor", in order."""
    if isinstance(convert, OnTop):
        return [*converters_for(convert.below, field), convert.top]
    for key in field.split("/", 1):
        if isinstance(convert, Mapping):
            convert = convert.get(key)
    if convert is not None and not callable(convert):
        raise TypeError(f"expected a callable to convert {field}, found {shown(convert)}")
    return [] if convert is None else [convert]


def has_only_default(convert: Any, field: str) -> bool:
    return isinstance(convert, OnTop) and not converters_for(convert.below, field)
