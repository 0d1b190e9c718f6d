"""A tiny file that claims a huge size is answered quickly, through every entry."""

import json

import h5py
import numpy as np
import pytest
from support import run_measured

import batchmill as bm

pytestmark = pytest.mark.measures_memory

HUGE = 2**36
TEXT = h5py.string_dtype()

# One process tries them all. Its caps on memory and on processor time end it if a limit fails.
PROGRAM = """
import json, os, resource, sys
import pyarrow as pa
import batchmill as bm

os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (3 << 30),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

entries = {
    "len": len,
    "row": lambda ds: ds[-1],
    "all": lambda ds: ds[:],
    "take": lambda ds: ds.take(slice(None, None, 2))[0],
    "split": lambda ds: ds.split({"a": 0.5, "b": 0.5}),
    "stored": lambda ds: next(iter(bm.Loader(ds, 2, memory="32MiB"))),
    "shuffled": lambda ds: next(iter(bm.Loader(ds, 2, shuffle=True))),
    "balanced": lambda ds: next(iter(bm.Loader(ds, 2, balance=next(iter(ds.schema))))),
    "arrow": lambda ds: ds.to_arrow(),
    "stream": pa.table,
}

def outcome(call):
    try:
        return "problem" if call() is False else "ok"
    except (bm.Error, ValueError, TypeError, OSError, MemoryError) as error:
        return type(error).__name__

before, results = peak_kib(), {}
for name, (path, options) in json.loads(sys.argv[1]).items():
    own = {key: outcome(lambda: use(bm.open(path, **options))) for key, use in entries.items()}
    own["inspect"] = outcome(lambda: bm.inspect(path))
    own["check"] = outcome(lambda: bm.check(path, **options).ok)
    results[name] = own | {"MiB": (peak_kib() - before) >> 10}
print(json.dumps(results))
"""


def claim(group, name, shape, dtype, chunk=64):
    chunks = chunk and tuple(min(size, chunk) for size in shape)
    group.create_dataset(name, shape, dtype, chunks=chunks)


def array(shape, dtype, chunk=64):
    return lambda file: claim(file, "x", shape, dtype, chunk)


def virtual(file):
    file.create_virtual_dataset("x", h5py.VirtualLayout((HUGE,), "f4"))


def ragged(file):
    file["x"] = np.arange(3)
    claim(file, "offsets", (HUGE,), "i8")


def long_row(file):
    claim(file, "x", (HUGE,), "i4")
    file["offsets"] = [0, 1, HUGE]


def cells(file, rows=HUGE):
    file.attrs["encoding-type"] = "anndata"
    for name in ("obs", "var"):
        file.create_group(name).attrs.update({"_index": "_index", "encoding-type": "dataframe"})
    file["var/_index"] = ["a", "b"]
    claim(file, "obs/_index", (rows,), "S4")


def sparse(form):
    def write(file):
        cells(file)
        file.create_group("X").attrs.update({"encoding-type": form, "shape": (HUGE, 2)})
        file["X/data"], file["X/indices"] = [1.0], [0]
        claim(file, "X/indptr", (HUGE + 1 if form == "csr_matrix" else 3,), "i8")

    return write


def sparse_values(form, used):
    def write(file):
        cells(file, 2)
        file.create_group("X").attrs.update({"encoding-type": form, "shape": (2, 2)})
        file["X/indptr"] = [0, 1, used]
        claim(file, "X/data", (HUGE,), "f4")
        claim(file, "X/indices", (HUGE,), "i4")

    return write


def label(file, encoding, rows=HUGE):
    cells(file, rows)
    file["obs"].attrs["column-order"] = ["label"]
    group = file.create_group("obs/label")
    group.attrs.update({"encoding-type": encoding, "ordered": False})
    return group


def categorical(file):
    group = label(file, "categorical")
    group["categories"] = ["a"]
    claim(group, "codes", (HUGE,), "i1", 2**20)


def categories(file):
    group = label(file, "categorical", 2)
    group["codes"] = np.zeros(2, "i1")
    claim(group, "categories", (HUGE,), "i8")


def nullable(file):
    group = label(file, "nullable-integer")
    claim(group, "values", (HUGE,), "i4")
    claim(group, "mask", (HUGE,), "?")


def tenx(file):
    group = file.create_group("matrix")
    group["shape"], group["data"], group["indices"] = [2, HUGE], [1], [0]
    claim(group, "indptr", (HUGE + 1,), "i8")
    claim(group, "barcodes", (HUGE,), "S4")
    for name in ("id", "name", "feature_type"):
        group[f"features/{name}"] = np.array(["a", "b"], "S")


def huge_element(file):
    kind = h5py.h5t.C_S1.copy()
    kind.set_size(2**30)
    h5py.h5d.create(file.id, b"x", kind, h5py.h5s.create_simple((4,)))


PARTS = {"len", "row"}
FEW_ROWS = {"len", "split"}
# How each file is written and opened, and the entries that work.
CASES = {
    "strings": (array((HUGE,), TEXT), {}, set()),
    "sequences": (array((HUGE,), h5py.vlen_dtype("i4")), {}, set()),
    "compound": (array((HUGE,), [("n", "i4"), ("name", TEXT)]), {}, set()),
    "wide strings": (array((4, 2**26), TEXT), {}, set()),
    "wide fixed strings": (array((4, HUGE), "S1"), {}, set()),
    "empty lists": (array((4, HUGE, 0), TEXT, None), {}, set()),
    "element": (huge_element, {}, set()),
    "fixed strings": (array((HUGE,), "S4"), {}, PARTS),
    "numbers": (array((HUGE,), "i4"), {}, {*PARTS, "stored"}),
    "large chunks": (array((HUGE,), "i4", 2**28), {}, {*PARTS, "stored"}),
    "virtual": (virtual, {}, {*PARTS, "stored"}),
    "wide numbers": (array((4, 2**44), "f4"), {}, FEW_ROWS),
    "ragged": (ragged, {"ragged": {"x": {"offsets": "offsets"}}}, {"len"}),
    "csr": (sparse("csr_matrix"), {"fields": "X"}, {"len"}),
    "csc": (sparse("csc_matrix"), {"fields": "X"}, set()),
    "categorical": (categorical, {"fields": "obs/label"}, {*PARTS, "stored"}),
    "categories": (categories, {"fields": "obs/label"}, set()),
    "nullable": (nullable, {"fields": "obs/label"}, {*PARTS, "stored"}),
    "enum": (array((HUGE,), h5py.enum_dtype({"a": 0, "b": 1})), {}, {*PARTS, "stored"}),
    "long row": (long_row, {"ragged": {"x": {"offsets": "offsets"}}}, {*FEW_ROWS, "take"}),
    "csr values": (sparse_values("csr_matrix", HUGE), {"fields": "X"}, {*FEW_ROWS, "take"}),
    "csc values": (sparse_values("csc_matrix", HUGE), {"fields": "X"}, set()),
    "10x": (tenx, {}, {"len"}),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("claims"), {}
    for name, (write, options, _) in CASES.items():
        with h5py.File(path := folder / f"{name}.h5", "w") as file:
            write(file)
        files[name] = (str(path), options)
    return json.loads(run_measured(PROGRAM, json.dumps(files)).stdout)


@pytest.mark.parametrize("name", CASES)
def test_each_entry_works_or_refuses_before_memory_is_taken(results, name):
    found = dict(results[name])
    assert found.pop("MiB") < 512
    assert {entry for entry, how in found.items() if how == "ok"} == {"inspect", *CASES[name][2]}
    # One row may be larger than any limit that we could state, and fails as it is allocated.
    assert "MemoryError" not in found.values() or name in ("wide numbers", "long row")


@pytest.mark.parametrize("form", ["csr_matrix", "csc_matrix"])
def test_room_that_a_sparse_matrix_only_reserves_is_no_claim(tmp_path, form):
    with h5py.File(path := tmp_path / "a.h5ad", "w") as file:
        sparse_values(form, 2)(file)
        file["X/data"][:2], file["X/indices"][:2] = [5, 7], [0, 1]
    assert bm.open(path, "X")[:]["X"].tolist() == [[5, 0], [0, 7]]
