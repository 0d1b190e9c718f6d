"""The Keras helpers and `check` on a file behind a URL."""

import numpy as np
import pytest
from network import *  # noqa: F403
from servers import files

from batchmill import check
from batchmill.compat import H5Dict, HDF5Matrix


def test_a_url_is_read_and_checked_but_not_written(serve):
    store = H5Dict.in_memory()
    store.update(x=np.arange(300_000), names=["a", "b"], one=np.int8(4), text="abc")
    folder = serve(files({"a.h5": store.to_bytes()})).url
    url = f"{folder}/a.h5"
    assert HDF5Matrix(url, "x", 5)[[299_000, 0]].tolist() == [299_005, 5]
    with H5Dict(url, "r") as remote:
        assert (remote["names"], remote["one"], remote["text"]) == ([b"a", b"b"], 4, "abc")
    with pytest.raises(ValueError, match="URL can only be read"):
        H5Dict(url)
    report = check([url, f"{folder}/none.h5?token=hidden"])
    assert [one.file for one in report.problems] == [f"{folder}/none.h5"]
    assert sum(file.bytes_decoded for file in report.files) == 2_400_000
    assert "hidden" not in str(report)
