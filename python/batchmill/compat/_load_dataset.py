"""Hugging Face's `load_dataset`, for HDF5 files."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from batchmill import _core
from batchmill._arguments import integer
from batchmill._data.huggingface import Part, hf, joined, leaves_of, tables_of
from batchmill._files.inspect import StoredItem, inspect
from batchmill._files.open import open as open_files
from batchmill._messages import shown, warn

# Hugging Face logs what batchmill warns of. Here both happen, but only one shows by default.
_log = logging.getLogger("batchmill.compat")
_log.addHandler(logging.NullHandler())


class NoDataError(hf.exceptions.DatasetGenerationError, ValueError):  # type: ignore[misc]
    """Hugging Face raises one or the other, by its version and by whether it has features."""


def load_dataset(
    path: str,
    name: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    data_files: Any = None,
    split: Any = None,
    cache_dir: Any = None,
    features: Any = None,
    *,
    streaming: bool = False,
    batch_size: int | None = None,
    download_mode: Any = None,
    verification_mode: Any = None,
    keep_in_memory: bool | None = None,
    num_proc: int | None = None,
) -> Any:
    """`datasets.load_dataset("hdf5", ...)`, with the files read by batchmill.

    It returns Hugging Face's own classes. No cache is written, so a `Dataset` is in memory, and
    `cache_dir` and the arguments after `batch_size` have no effect.

    Args:
        path: "hdf5".
        name: The name of the configuration.
        data_dir: The folder of relative `data_files`. Without those, its files are sorted into
            splits by their names.
        data_files: A path, glob or URL, a list of them, or a dict of either for each split.
        split: A split's name, slices such as "train[:10%]+test", or a list of these. By default
            the result is a dict of all splits.
        features: Selects columns, before their lengths are compared, and casts them. By default
            those of the first file.
        streaming: Give an `IterableDataset`, which reads the files as it goes.
        batch_size: The most rows that are read at a time.
    """
    if path != "hdf5":
        raise ValueError(f'expected "hdf5", found {shown(path)}; give the files as data_files')
    if features is not None and not isinstance(features, Mapping):
        raise TypeError(f"expected datasets.Features for features, found {shown(features)}")
    config = hf.BuilderConfig(name=name or "default")
    reader = _Reader(features, None if batch_size is None else integer("batch_size", batch_size, 1))
    files = _files_by_split(data_files, data_dir)
    with _failing_as_hugging_face(streaming):
        splits = {key: reader.parts(sources) for key, sources in files.items()}
    rows = {key: sum(part.end - part.begin for part in parts) for key, parts in splits.items()}

    def load(wanted: Any) -> Any:
        if isinstance(wanted, list | tuple):
            return type(wanted)(map(load, wanted))
        if str(wanted) == "all":
            wanted = "+".join(rows)
        parts = [
            piece
            for one in _instruction(wanted).to_absolute(rows)
            for piece in _between(splits[one.splitname], one.from_, one.to)
        ]
        if not parts and not streaming:
            raise NoDataError(f"the split {shown(str(wanted))} corresponds to no data")
        info = hf.DatasetInfo(
            features=hf.Features(reader.features or {}),
            builder_name=path,
            dataset_name=path,
            config_name=config.name,
            splits=hf.SplitDict({key: hf.SplitInfo(key, num_examples=rows[key]) for key in rows}),
        )
        with _failing_as_hugging_face(streaming):
            return joined(parts, info, streaming, hf.Split(str(wanted)))

    if isinstance(split, Mapping) or split is None:
        named = {key: key for key in splits} if split is None else split
        kind = hf.IterableDatasetDict if streaming else hf.DatasetDict
        return kind({key: load(wanted) for key, wanted in named.items()})
    return load(split)


def _instruction(split: Any) -> Any:
    if isinstance(split, hf.ReadInstruction):
        return split
    return hf.ReadInstruction.from_spec(str(split))


def _between(parts: list[Part], begin: int, end: int) -> list[Part]:
    """Rows `begin` to `end` of whole files in a row."""
    pieces = []
    for part in parts:
        if max(begin, 0) < min(end, part.end):
            pieces.append(Part(part.tables, max(begin, 0), min(end, part.end)))
        begin, end = begin - part.end, end - part.end
    return pieces


def _files_by_split(data_files: Any, data_dir: Any) -> dict[str, list[str]]:
    """Hugging Face's own rules find local files. A URL is left to batchmill."""
    folder = Path(data_dir or "").expanduser().resolve().as_posix()
    extensions = None
    if isinstance(data_files, os.PathLike):
        data_files = [data_files]
    if data_files:
        patterns = hf.data_files.sanitize_patterns(data_files)
    elif data_files is None and data_dir is not None:
        patterns, extensions = hf.data_files.get_data_patterns(folder), [".h5", ".hdf5"]
    else:
        raise ValueError(
            f"At least one data file must be specified, found data_files={shown(data_files)}"
        )

    def resolved(pattern: Any) -> list[str]:
        if isinstance(pattern, tuple):
            return [file for one in pattern for file in resolved(one)]
        if "://" in (text := os.fsdecode(pattern)):
            return [text]
        return list(hf.data_files.DataFilesList.from_patterns([text], folder, extensions))

    files = {split: resolved(tuple(own)) for split, own in patterns.items()}
    for split, found in files.items():
        if not found:
            raise FileNotFoundError(f"no HDF5 file matches {shown(patterns[split])} in {folder}")
    return files


def _tell(message: str) -> None:
    _log.warning(message)
    warn(message)


class _Reader:
    """Opens files one by one. The first that has data decides the features, if none are given."""

    def __init__(self, features: Any, batch_size: int | None) -> None:
        self.features = features
        self._batch_size = batch_size

    def parts(self, sources: list[str]) -> list[Part]:
        return [part for source in sources if (part := self._open(source))]

    def _open(self, source: str) -> Part | None:
        name = _core.public_name(source)
        stored = [item for item in inspect(source) if not item.problem]
        fields = None
        if self.features is not None:
            paths = {item.path for item in stored}
            fields = list(leaves_of(self.features, paths))
            stored = [item for item in stored if item.path in fields]
        if not stored:
            _tell(f"{name} contains no data, skipping it")
            return None
        _compare_lengths(stored)
        tables = tables_of(open_files(source, fields), self.features, self._batch_size)
        if self.features is None:
            self.features = tables.features
            for field, shape in {item.path: item.shape[1:] for item in stored}.items():
                if 0 in shape:
                    _tell(
                        f"{name}: the rows of {field!r} have the shape {shape}, a dimension with "
                        "size 0, so they become empty lists and the shape is lost"
                    )
        return Part(tables, 0, len(tables.dataset))


def _compare_lengths(items: list[StoredItem]) -> None:
    firsts: dict[str, StoredItem] = {}
    for item in items:
        first = firsts.setdefault(item.file, item)
        if item.shape[0] != first.shape[0]:
            raise ValueError(
                f"{item.file}: {item.path!r} has length {item.shape[0]} but expected "
                f"{first.shape[0]}, that of {first.path!r}; choose columns with features="
            )


@contextmanager
def _failing_as_hugging_face(streaming: bool) -> Iterator[None]:
    """It wraps whatever goes wrong with the data, but for a stream."""
    try:
        yield
    except (_core.Error, ValueError, KeyError, TypeError, NotImplementedError) as error:
        if streaming:
            raise
        raise hf.exceptions.DatasetGenerationError(str(error)) from error
