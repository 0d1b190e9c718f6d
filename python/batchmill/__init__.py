"""Shuffled training batches straight from the files that you already have."""

from batchmill import _core, _old_pickles, catalog
from batchmill._core import Error, FormatError
from batchmill._data.anndata import from_anndata
from batchmill._data.arrays import from_arrays
from batchmill._data.dataset import Dataset, concat, zip
from batchmill._data.from_arrow import from_arrow
from batchmill._data.schema import Field, Schema
from batchmill._data.statistics import highly_variable_genes
from batchmill._files.check import CheckedFile, CheckReport, Finding, check
from batchmill._files.inspect import StoredItem, attributes, inspect
from batchmill._files.open import open, open_splits
from batchmill._files.sources import Source
from batchmill._loading.batch import Batch
from batchmill._loading.loader import Loader
from batchmill._loading.options import BlockShuffle, DiskCache
from batchmill._loading.shares import Shares
from batchmill._transforms.base import Cast, Map, Transform
from batchmill._transforms.cells import Log1p, NormalizeTotal
from batchmill._transforms.gene_tokens import BinGenes, RankGenes
from batchmill._transforms.groups import Groups
from batchmill._transforms.images import (
    ChannelsFirst,
    ChannelsLast,
    Normalize,
    RandomCrop,
    RandomFlip,
)
from batchmill._transforms.patch import Patch
from batchmill._transforms.resizing import CenterCrop, DecodeImage, RandomResizedCrop, Resize
from batchmill._transforms.sequences import Pack, Pad, TokenBudget

__version__ = _core.version()

# Tracebacks and pickles then use the public names.
Error.__module__ = FormatError.__module__ = __name__
_old_pickles.keep_loadable()

__all__ = [
    "Batch",
    "BinGenes",
    "BlockShuffle",
    "Cast",
    "CenterCrop",
    "ChannelsFirst",
    "ChannelsLast",
    "CheckReport",
    "CheckedFile",
    "Dataset",
    "DecodeImage",
    "DiskCache",
    "Error",
    "Field",
    "Finding",
    "FormatError",
    "Groups",
    "Loader",
    "Log1p",
    "Map",
    "Normalize",
    "NormalizeTotal",
    "Pack",
    "Pad",
    "Patch",
    "RandomCrop",
    "RandomFlip",
    "RandomResizedCrop",
    "RankGenes",
    "Resize",
    "Schema",
    "Shares",
    "Source",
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
    "highly_variable_genes",
    "inspect",
    "open",
    "open_splits",
    "zip",
]
