"""Checking files before a long run depends on them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Unpack

from batchmill import _arguments, _core
from batchmill._files.open import OpenOptions, native_options
from batchmill._files.sources import Sources, listed, native_sources


@dataclass(frozen=True)
class Finding:
    """Something that `check` found, and where."""

    file: str
    field: str | None
    """A path in the file, or None if it is about the whole file."""
    row: int | None
    """The first row of the field that it concerns, if that is known."""
    last_row: int | None
    """The last such row."""
    message: str


@dataclass(frozen=True)
class CheckedFile:
    """A file that `check` read, and how much of it."""

    name: str
    format: str | None
    """None if it could not be told."""
    arrays: int
    bytes_decoded: int


@dataclass(frozen=True, repr=False)
class CheckReport:
    """What `check` found. It is true if there is no problem, and prints as the command does."""

    files: list[CheckedFile]
    problems: list[Finding]
    """Damage, and whatever else would stop a load or spoil its rows."""
    unlisted: int
    """The number of further problems, past the limit."""
    notes: list[Finding]
    """What is allowed but worth knowing, and what could not be checked."""
    _text: str = dataclasses.field(compare=False)

    @property
    def ok(self) -> bool:
        """Whether there is no problem. Notes do not count."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self._text


def _findings(rows: list[Any]) -> list[Finding]:
    return [Finding(file, field or None, *rest) for file, field, *rest in rows]


def check(
    source: Sources,
    fields: str | Iterable[str] | None = None,
    *,
    threads: int | None = None,
    limit: int = 1000,
    progress: bool = False,
    **options: Unpack[OpenOptions],
) -> CheckReport:
    """Decode all that the files hold, validate it, and compare the files with each other.

    `source`, `fields` and the options are those of `open`. With `fields` or `group`, only those are
    read. `limit` is the most problems to list for one field of one file. A file that is missing or
    cannot be opened is a problem in the report, and not an exception. `threads` is by default
    this process's share of the usable cores, and `progress` draws a bar on stderr.
    """
    names = None if fields is None else _arguments.names("fields", fields)
    files, problems, unlisted, notes, text = _core.check(
        native_sources(listed(source)),
        native_options(names, options),
        None if threads is None else _arguments.integer("threads", threads, 1, 4096),
        _arguments.integer("limit", limit, 1),
        bool(progress),
    )
    checked = [CheckedFile(name, kind or None, *sizes) for name, kind, *sizes in files]
    return CheckReport(checked, _findings(problems), unlisted, _findings(notes), text)
