"""Checks of Python arguments, before they cross into C++."""

import importlib
import operator
from collections.abc import Iterable, Mapping
from enum import Enum
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from batchmill import _core
from batchmill._messages import shown

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Enum)


def integer(name: str, value: Any, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"expected an integer for {name}, found {shown(value)}")
    whole = operator.index(value)
    if not least <= whole <= most:
        bound = f"at least {least}" if whole < least else f"at most {most}"
        raise ValueError(f"expected {name} of {bound}, found {whole}")
    return whole


def small_integer(name: str, value: Any) -> int:
    return integer(name, value, -(2**31), 2**31 - 1)


def seed_bits(value: Any) -> int:
    """A signed or unsigned seed as 64 bits."""
    return integer("seed", value, most=2**64 - 1) % 2**64


def byte_count(name: str, size: int | str) -> int:
    """A number of bytes, or text such as "512MiB"."""
    return _core.parse_bytes(size) if isinstance(size, str) else integer(name, size)


def choice(name: str, value: Any, choices: Mapping[Any, _T]) -> _T:
    for key, result in choices.items():
        if isinstance(value, str) == isinstance(key, str) and np.ndim(value) == 0 and value == key:
            return result
    raise ValueError(f"expected one of {list(choices)} for {name}, found {shown(value)}")


def flag(name: str, value: Any) -> bool:
    return choice(name, value, {False: False, True: True})


def member(name: str, value: Any, kind: Iterable[_E]) -> _E:
    """The member of an enum that `value` names in lower case."""
    return choice(name, value, {one.name.lower(): one for one in kind})


def text(value: Any, expected: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected {expected}, found {shown(value)}")
    return value


def names(name: str, value: str | Iterable[str]) -> list[str]:
    """One name, or several."""
    items = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if not all(isinstance(item, str) for item in items):
        raise TypeError(f"expected a name or a list of names for {name}, found {shown(value)}")
    # A set's order differs between processes.
    if isinstance(value, set | frozenset):
        items.sort()
    return [str(item) for item in items]


def named_items(name: str, value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise TypeError(f"expected a mapping with names as keys for {name}, found {shown(value)}")
    return list(value.items())


def label_fields(name: str, value: str | Iterable[str] | None) -> list[str]:
    """One field, or several whose combinations count, or none for None."""
    if value is None:
        return []
    if isinstance(value, str):
        return [value]
    items = list(value) if isinstance(value, list | tuple) else [value]
    if not items:
        raise ValueError(f"expected at least one field for {name}")
    return [text(item, f"the name of a field for {name}, or a list of them") for item in items]


def row_numbers(key: Any, size: int) -> NDArray[np.int64]:
    """The rows that a slice, a mask or indices select, by NumPy's rules. C++ checks the range."""
    if isinstance(key, slice):
        return np.arange(*key.indices(size), dtype=np.int64)
    rows = np.asarray(key)
    if rows.size == 0 and not isinstance(key, np.ndarray):
        rows = rows.astype(np.int64)
    if rows.dtype.kind not in "biu" or rows.ndim != 1:
        raise IndexError(
            "expected an integer, a slice, or one axis of integers or booleans to select rows, "
            f"found {type(key).__name__} of {rows.dtype} with shape {rows.shape}"
        )
    if rows.dtype.kind == "b":
        if len(rows) != size:
            raise IndexError(f"the mask has {len(rows)} entries, but there are {size} rows")
        return np.flatnonzero(rows)
    if rows.dtype == np.uint64 and rows.size and rows.max() >= size:
        raise IndexError(f"row {rows.max()} is out of range for a dataset of {size} rows")
    return np.ascontiguousarray(rows, dtype=np.int64)


def optional_module(name: str, purpose: str) -> Any:
    """Import a package that batchmill does not depend on."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        package = name.partition(".")[0]
        if error.name != package:
            raise
        raise ModuleNotFoundError(
            f"{purpose} needs {package}: pip install {package}", name=package
        ) from None


def number(name: str, value: Any) -> int | float:
    if isinstance(value, Integral | np.bool_):
        return integer(name, int(value))
    if not isinstance(value, Real):
        raise TypeError(f"expected a number for {name}, found {shown(value)}")
    return float(value)
