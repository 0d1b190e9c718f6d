"""Shuffled training batches straight from the files that you already have."""

from batchmill import _core
from batchmill._arrays import from_arrays
from batchmill._batch import Batch
from batchmill._cells import *
from batchmill._core import Error, FormatError
from batchmill._dataset import Dataset, concat
from batchmill._images import *
from batchmill._loader import BlockShuffle, Loader
from batchmill._open import open
from batchmill._schema import Field, Schema
from batchmill._sequences import *
from batchmill._tables import *
from batchmill._transform import Cast, Transform

from batchmill import catalog

__version__ = _core.version()
