"""Files whose writer has not finished, or is newer than our libhdf5."""

import re
import warnings

import h5py
import numpy as np
import pytest
from support import assert_same, run_python

import batchmill as bm

V110 = ("v110", "v110")


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crashed")
    program = """
    import os, sys, h5py
    os.chdir(sys.argv[1])
    new = {"libver": ("v110", "v110")}
    files = [
        h5py.File("new.h5", "w", **new),
        h5py.File("block.h5", "w", userblock_size=1024, **new),
        h5py.File("v108.h5", "w", libver=("v108", "v108")),
        h5py.File("default.h5", "w"),
    ]
    for file in files:
        file.create_dataset("x", (4,), "i4", chunks=(2,))[:2] = 5
        file.flush()
    os._exit(0)
    """
    run_python(program, folder)
    return folder


@pytest.mark.parametrize("name", ["new.h5", "block.h5"])
def test_a_dead_writers_file_is_an_error(crashed, name):
    for source in (crashed / name, (crashed / name).read_bytes()):
        with pytest.raises(bm.FormatError, match=r"write flag is set.*h5clear"):
            bm.open(source)
    assert "write flag" in bm.check(crashed / name).problems[0].message


def test_a_dead_writers_file_is_an_error_behind_a_link_too(crashed):
    with h5py.File(crashed / "link.h5", "w") as file:
        file["x"], file["y"] = h5py.ExternalLink("new.h5", "x"), np.arange(4)
    with h5py.File(crashed / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout((4,), "i4")
        layout[:] = h5py.VirtualSource("new.h5", "x", (4,))
        file.create_virtual_dataset("x", layout)
    for name in ("link.h5", "virtual.h5"):
        with pytest.raises(bm.FormatError, match=r"new\.h5: its write flag"):
            bm.open(crashed / name)


@pytest.mark.parametrize("name", ["v108.h5", "default.h5"])
def test_an_old_format_that_h5py_reads_gives_a_warning_whose_remedy_works(crashed, name):
    with pytest.warns(UserWarning, match="write flag"):
        assert bm.open(crashed / name)[:]["x"].tolist() == [5, 5, 0, 0]
    assert "write flag" in bm.check(crashed / name).notes[0].message
    h5py.File(crashed / name, "r+").close()
    with warnings.catch_warnings(action="error"):
        bm.open(crashed / name)


@pytest.mark.filterwarnings("error")
def test_a_live_swmr_writers_file_reads_as_far_as_it_is_flushed(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w", libver=V110) as file:
        x = file.create_dataset("x", (0,), "i8", chunks=(64,), maxshape=(None,))
        file.swmr_mode = True
        for rows in (10, 5000):
            x.resize((rows,))
            x[:] = np.arange(rows)
            x.flush()
            assert_same(bm.open(path)[:]["x"], np.arange(rows))


@pytest.mark.skipif(h5py.version.hdf5_version_tuple < (2,), reason="h5py cannot write HDF5 2")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values, options",
    [(np.arange(6), {"compression": "gzip"}), (np.arange(6) > 2, {})],
    ids=["layout", "datatype"],
)
def test_hdf5_2_gives_the_values_or_says_that_the_library_is_older(tmp_path, values, options):
    with h5py.File(path := tmp_path / "a.h5", "w", libver="latest") as file:
        file["y"] = np.arange(6)
        file["y"].attrs["sorted"] = True
        file.create_dataset("x", data=values, **options)
    assert_same(bm.open(path, "y")[:]["y"], np.arange(6))
    if bm.check(path).ok:
        assert_same(bm.open(path)[:]["x"], values)
        return
    # The message gives the version that is built in, so a build on HDF5 2 cannot pass this way.
    cause = r"HDF5 2.*libhdf5 1\..*wheel"
    for fields in (None, "x"):
        with pytest.raises(bm.FormatError, match=rf"a\.h5: x: .*{cause}"):
            bm.open(path, fields)
    assert re.search(cause, bm.inspect(path)[0].problem)
    assert re.search(cause, bm.check(path).problems[0].message)


def test_a_dataset_with_a_damaged_header_is_not_left_out(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w", libver=V110) as file:
        file["x"] = file["y"] = np.arange(3)
        header = h5py.h5o.get_info(file["x"].id).addr
    data = bytearray(path.read_bytes())
    data[header + 20] ^= 1
    with pytest.raises(bm.FormatError, match="x: cannot open it"):
        bm.open(bytes(data))


@pytest.mark.parametrize("count", [0, 2, 20])
def test_a_dataset_with_external_storage_lists_its_attributes(tmp_path, count):
    """HDF5 2 refuses to iterate over those of a dataset that is open with a prefix."""
    expected = {f"a{number}": number for number in range(count)}
    with h5py.File(path := tmp_path / "a.h5", "w", libver=V110) as file:
        file.create_dataset("x", (3,), "u1", external="x.raw").attrs.update(expected)
    (tmp_path / "x.raw").write_bytes(b"abc")
    assert bm.attributes(path, "x") == expected
