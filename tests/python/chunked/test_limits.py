"""A small file that passes one of our limits is refused before memory is taken."""

import h5py
import numpy as np
import pytest
from support import run_measured


def oversized_chunk(file):
    x = file.create_dataset("x", (1, 3 << 30), "u1", chunks=(1, 3 << 30), compression="gzip")
    x.id.write_direct_chunk((0, 0), b"tiny")


def deep_groups(file):
    file["/".join(["g"] * 70) + "/x"] = [1]


def deep_types(file):
    dtype = np.dtype("u1")
    for _ in range(70):
        dtype = np.dtype([("m", dtype)])
    file["x"] = np.zeros(1, dtype)


def many_fields(file):
    file["x"] = np.zeros(1, [(f"m{i}", "u1") for i in range(1000)])
    for i in range(100):
        file[f"x{i}"] = file["x"]


def cells(file, encoding, shape, indptr):
    file.attrs["encoding-type"] = "anndata"
    file.create_group("obs").attrs["_index"] = "names"
    x = file.create_group("X")
    x.attrs.update({"encoding-type": encoding, "shape": shape})
    x["data"], x["indices"] = [1.0], [0]
    x.create_dataset("indptr", **indptr)


def unwritten_offsets(file):
    cells(file, "csr_matrix", (2**30, 1), {"shape": (2**30 + 1,), "dtype": "i8", "chunks": True})


def tall_csc(file):
    cells(file, "csc_matrix", (2**30, 1), {"data": [0, 1]})


def unwritten_gene_names(file):
    cells(file, "csr_matrix", (1, 1), {"data": [0, 1]})
    file.create_group("var").attrs["_index"] = "names"
    file["var"].create_dataset("names", (2**30,), "S8", chunks=True)


LIMITS = {
    oversized_chunk: (None, "over the limit of 2.0 GiB"),
    deep_groups: (None, "64"),
    deep_types: ("x", "64"),
    many_fields: (None, "100,000"),
    unwritten_offsets: ("X", "X/indptr: it claims 1,073,741,825 rows"),
    tall_csc: ("X", "X: it claims 1,073,741,824 rows"),
    unwritten_gene_names: ("X", "var/names: it claims 1,073,741,824 rows"),
}


@pytest.mark.parametrize("fill", LIMITS, ids=lambda fill: fill.__name__)
@pytest.mark.measures_memory
def test_past_a_limit_the_refusal_takes_little_memory(fill, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        fill(file)
    fields, cause = LIMITS[fill]
    program = f"""
    import sys, batchmill as bm
    try:
        next(iter(bm.Loader(bm.open(sys.argv[1], {fields!r}), 1)))
    except (bm.FormatError, TypeError, ValueError) as error:
        print(peak_kib(), error)
    """
    peak_kib, message = run_measured(program, tmp_path / "a.h5").stdout.split(maxsplit=1)
    assert "a.h5" in message and cause in message.replace(str(tmp_path), "")
    assert int(peak_kib) < 250 * 1024
