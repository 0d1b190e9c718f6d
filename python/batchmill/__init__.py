"""Shuffled training batches straight from the files that you already have."""

from batchmill import _core, catalog
from batchmill._arrays import from_arrays
from batchmill._batch import Batch
from batchmill._cells import Log1p, NormalizeTotal, from_anndata
from batchmill._check import CheckedFile, CheckReport, Finding, check
from batchmill._core import Error, FormatError
from batchmill._dataset import Dataset, concat
from batchmill._images import ChannelsFirst, ChannelsLast, Normalize, RandomCrop, RandomFlip
from batchmill._loader import Loader
from batchmill._loader_options import BlockShuffle
from batchmill._open import open
from batchmill._schema import Field, Schema
from batchmill._sequences import Pack, Pad, TokenBudget
from batchmill._tables import StoredItem, attributes, from_arrow, inspect, open_splits, zip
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
