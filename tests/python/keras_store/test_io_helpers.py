"""The Keras helpers that save HDF5 to a stream, load it from one, and ask before overwriting."""

import io
import subprocess
import sys

import h5py
import numpy as np
import pytest

import batchmill as bm
from batchmill.compat import (
    H5Dict,
    ask_to_proceed_with_overwrite,
    load_from_binary_h5py,
    save_to_binary_h5py,
)


def save(file):
    assert isinstance(file, h5py.File)
    file["x"] = np.arange(4)
    return "saved"


def test_an_image_goes_through_a_stream_with_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stream = io.BytesIO()
    stream.write(b"head")
    assert save_to_binary_h5py(save, stream) == "saved"
    stream.seek(4)
    assert load_from_binary_h5py(lambda file: file["x"][:].tolist(), stream) == [0, 1, 2, 3]
    assert H5Dict.from_bytes(stream.getvalue()[4:])["x"].tolist() == [0, 1, 2, 3]
    assert list(tmp_path.iterdir()) == []


def test_calls_nest_and_the_function_may_close_the_file():
    inner, outer = io.BytesIO(), io.BytesIO()

    def save_both(file):
        save_to_binary_h5py(save, inner)
        H5Dict(file)["n"] = 1
        file.close()

    save_to_binary_h5py(save_both, outer)
    assert (
        list(H5Dict.from_bytes(inner.getvalue())),
        H5Dict.from_bytes(outer.getvalue())["n"],
    ) == (
        ["x"],
        1,
    )


def test_a_stream_that_takes_a_little_at_a_time_gets_everything():
    class Trickle(io.RawIOBase):
        taken = b""

        def write(self, data):
            self.taken += bytes(data[:100])
            return min(100, len(data))

    save_to_binary_h5py(save, stream := Trickle())
    assert H5Dict.from_bytes(stream.taken)["x"][3] == 3


def test_a_failing_function_writes_nothing():
    with pytest.raises(ZeroDivisionError):
        save_to_binary_h5py(lambda file: 1 / 0, stream := io.BytesIO())
    assert stream.getvalue() == b""


def test_our_images_open_in_h5py_and_as_datasets(tmp_path):
    store = H5Dict.in_memory()
    store["x"] = np.arange(4)
    image = store.to_bytes()
    store["y"] = np.arange(5)
    assert load_from_binary_h5py(list, io.BytesIO(store.to_bytes())) == ["x", "y"]
    (tmp_path / "a.h5").write_bytes(image)
    with open(tmp_path / "a.h5", "rb") as file:
        for source in (image, io.BytesIO(image), file):
            assert bm.open(source)[:]["x"].tolist() == [0, 1, 2, 3]


def test_from_bytes_works_on_a_copy():
    image = bytearray(before := H5Dict.in_memory().to_bytes())
    H5Dict.from_bytes(image)["x"] = np.arange(2)
    assert image == before
    for bad in (b"", b"not HDF5", before[:100]):
        with pytest.raises(bm.FormatError):
            H5Dict.from_bytes(bad)


def test_only_the_h5py_helpers_need_h5py():
    code = """if True:
        import io, sys
        sys.modules["h5py"] = None
        from batchmill.compat import H5Dict, HDF5Matrix, save_to_binary_h5py
        d = H5Dict.in_memory()
        d["n"] = ["a"]
        print(H5Dict.from_bytes(d.to_bytes())["n"], H5Dict.is_supported_type(3))
        save_to_binary_h5py(print, io.BytesIO())
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "[b'a'] False\n"
    assert "pip install h5py" in done.stderr


@pytest.mark.parametrize(
    ("typed", "answer", "questions"),
    [("y\n", True, 1), (" N \ny\n", False, 1), ("\nmaybe\nY\n", True, 3), ("ok\n", False, 2)],
)
def test_the_question_is_repeated_until_it_is_answered(
    typed, answer, questions, monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    assert ask_to_proceed_with_overwrite(tmp_path / "model.h5") is answer
    printed = capsys.readouterr().out
    assert "model.h5" in printed
    assert 1 + printed.count("Please answer") == questions
