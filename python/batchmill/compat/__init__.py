"""Stand-ins for the tools that batchmill replaces, for code that moves over by one import."""

import importlib
from typing import Any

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

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
