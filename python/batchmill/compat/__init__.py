"""Stand-ins for the tools that batchmill replaces, for code that moves over by one import."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from batchmill.compat._ann_collection import AnnCollection
    from batchmill.compat._ann_loader import AnnLoader
    from batchmill.compat._h5dict import H5Dict, h5dict
    from batchmill.compat._hdf5_matrix import HDF5Matrix
    from batchmill.compat._keras_io import (
        ask_to_proceed_with_overwrite,
        load_from_binary_h5py,
        save_to_binary_h5py,
    )
    from batchmill.compat._load_dataset import load_dataset
    from batchmill.compat._token_batches import TokenBatchDataset, batchify, batchify_matrices

# Some of these need torch, anndata or datasets, so each module is imported on first use.
_MODULES = {
    "AnnCollection": "_ann_collection",
    "AnnLoader": "_ann_loader",
    "H5Dict": "_h5dict",
    "h5dict": "_h5dict",
    "HDF5Matrix": "_hdf5_matrix",
    "load_dataset": "_load_dataset",
    "ask_to_proceed_with_overwrite": "_keras_io",
    "load_from_binary_h5py": "_keras_io",
    "save_to_binary_h5py": "_keras_io",
    "TokenBatchDataset": "_token_batches",
    "batchify": "_token_batches",
    "batchify_matrices": "_token_batches",
}

# Type checkers and the site's reference read only a literal list.
__all__ = [
    "AnnCollection",
    "AnnLoader",
    "H5Dict",
    "HDF5Matrix",
    "TokenBatchDataset",
    "ask_to_proceed_with_overwrite",
    "batchify",
    "batchify_matrices",
    "h5dict",
    "load_dataset",
    "load_from_binary_h5py",
    "save_to_binary_h5py",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
