"""For pickles of version 0.1. It is no alias in `_old_pickles`, since it imports `datasets`."""

from batchmill._data.huggingface import _Tables  # noqa: F401
