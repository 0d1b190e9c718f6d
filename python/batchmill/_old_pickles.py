"""A pickle names the module of each class and function in it, so those names have to last."""

import sys

_MOVED = {
    "_data": ("anndata", "arrays", "dataset", "from_arrow", "schema"),
    "_files": ("check", "inspect", "open"),
    "_frameworks": ("lightning", "workers"),
    "_loading": ("batch", "loader"),
    "_transforms": ("cells", "images", "sequences"),
}
_RENAMED = {"_loader_options": "_loading.options", "_transform": "_transforms.base"}


def keep_loadable() -> None:
    """Make the modules that pickles of version 0.1 name lead to today's."""
    homes = {f"_{name}": f"{area}.{name}" for area, names in _MOVED.items() for name in names}
    for old, home in (homes | _RENAMED).items():
        sys.modules[f"batchmill.{old}"] = sys.modules[f"batchmill.{home}"]
