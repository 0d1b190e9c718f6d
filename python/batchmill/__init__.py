"""Shuffled training batches straight from the files that you already have."""

from batchmill import _core, catalog
from batchmill._anndata import from_anndata
from batchmill._arrays import from_arrays
from batchmill._batch import Batch
from batchmill._cells import Log1p, NormalizeTotal
from batchmill._check import CheckedFile, CheckReport, Finding, check
from batchmill._core import Error, FormatError
from batchmill._dataset import Dataset, concat, zip
from batchmill._from_arrow import from_arrow
from batchmill._images import ChannelsFirst, ChannelsLast, Normalize, RandomCrop, RandomFlip
from batchmill._inspect import StoredItem, attributes, inspect
from batchmill._loader import Loader
from batchmill._loader_options import BlockShuffle
from batchmill._open import open, open_splits
from batchmill._schema import Field, Schema
from batchmill._sequences import Pack, Pad, TokenBudget
from batchmill._transform import Cast, Transform

__version__ = _core.version()

# Tracebacks and pickles then use the public names.
Error.__module__ = FormatError.__module__ = __name__

__all__ = [
    "Batch",
    "BlockShuffle",
    "Cast",
    "ChannelsFirst",
    "ChannelsLast",
    "CheckReport",
    "CheckedFile",
    "Dataset",
    "Error",
    "Field",
    "Finding",
    "FormatError",
    "Loader",
    "Log1p",
    "Normalize",
    "NormalizeTotal",
    "Pack",
    "Pad",
    "RandomCrop",
    "RandomFlip",
    "Schema",
    "StoredItem",
    "TokenBudget",
    "Transform",
    "attributes",
    "catalog",
    "check",
    "concat",
    "from_anndata",
    "from_arrays",
    "from_arrow",
    "inspect",
    "open",
    "open_splits",
    "zip",
]
