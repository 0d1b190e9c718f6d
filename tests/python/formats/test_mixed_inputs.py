"""What differs between the files of one dataset is told, for the file that it is true of."""

import io
import tarfile

import h5py
import numpy as np
import pytest
from support import write_h5

import batchmill as bm


def tagged(values, dtype):
    return np.array(values, "i8").view(dtype).astype(h5py.opaque_dtype(np.dtype(dtype)))


def write_shard(path, arrays):
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:
        for row, array in enumerate(arrays):
            saved = io.BytesIO()
            np.save(saved, array)
            member = tarfile.TarInfo(f"{row}.npy")
            member.size = saved.tell()
            tar.addfile(member, io.BytesIO(saved.getvalue()))
    return path


@pytest.mark.parametrize("kind", ["M8", "m8"])
def test_times_in_hdf5_files_are_joined_only_in_one_unit(kind, tmp_path):
    for name, unit in (("a", "s"), ("b", "s"), ("c", "ms")):
        write_h5(tmp_path / f"{name}.h5", t=tagged([5, 6], f"{kind}[{unit}]"))
    assert bm.open([tmp_path / "a.h5", tmp_path / "b.h5"])[:]["t"].tolist() == [5, 6, 5, 6]
    with pytest.raises(ValueError, match=r"c\.h5: t counts time in ms, but .*a\.h5: t in s"):
        bm.open(tmp_path)


def test_times_in_shards_are_joined_only_in_one_unit(tmp_path):
    seconds, milliseconds = np.array([5], "M8[s]"), np.array([5], "M8[ms]")
    first = write_shard(tmp_path / "a.tar", [seconds, seconds + 1])
    assert bm.open([first, first])[:]["npy"].tolist() == [[5], [6], [5], [6]]
    with pytest.raises(ValueError, match="counts time in ms"):
        bm.open([first, write_shard(tmp_path / "b.tar", [milliseconds])])
    with pytest.warns(UserWarning, match="not all numbers of one dtype"):
        bm.open(write_shard(tmp_path / "c.tar", [seconds, milliseconds]))


def test_each_doubtful_file_is_named_with_its_own_reason(tmp_path):
    cut = write_shard(tmp_path / "cut.tar", [np.arange(3)])
    cut.write_bytes(cut.read_bytes()[:1024])
    with h5py.File(tmp_path / "live.h5", "w", libver=("earliest", "v108")) as file:
        file["npy"] = np.arange(3)[None]
        file.flush()
        (tmp_path / "open.h5").write_bytes((tmp_path / "live.h5").read_bytes())
    with pytest.warns(UserWarning) as caught:
        assert len(bm.open([cut, tmp_path / "open.h5"])) == 2
    told = dict(str(warning.message).split(": ", 1) for warning in caught)
    assert "end marker" in told[str(cut)]
    assert "write flag" in told[str(tmp_path / "open.h5")]
