"""`Schema.to_dict` and `from_dict`."""

import json
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from cell_support import cells, counts
from support import ROOT

import batchmill as bm

FIXTURE = ROOT / "tests/data/schema_v1.json"


@pytest.fixture
def schema(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["colour"] = np.zeros(3, h5py.enum_dtype({"red": 0, "blue": 7}, "i1"))
    adata = cells(
        counts(3, 2),
        ["CD4", "β2M"],
        kind=pd.Categorical(["T", "B", "T"], ["T", "B", "caf\udce9"], ordered=True),
        dose=pd.Categorical([0.1, 1.0, np.inf]),
        plate=pd.Categorical([7, -1, 2**62]),
        alive=pd.Categorical([True, False, True]),
        note=["a", "b", "c"],
    )
    arrays = {"tokens": [[1], [], [2, 3]], "image": np.zeros((3, 2, 4), np.float16)}
    return bm.zip(
        [bm.from_anndata(adata), bm.from_arrays(arrays), bm.open(tmp_path / "a.h5")]
    ).schema


def assert_same_schema(found, expected):
    assert list(found.items()) == list(expected.items())
    # 1, 1.0 and True are equal.
    assert repr(list(found.values())) == repr(list(expected.values()))
    assert repr(found) == repr(expected)


def test_it_survives_strict_json_and_pickle(schema):
    text = json.dumps(schema.to_dict(), allow_nan=False, ensure_ascii=False).encode()
    again = bm.Schema.from_dict(json.loads(text))
    assert_same_schema(again, schema)
    assert pickle.loads(pickle.dumps(again)).to_dict() == schema.to_dict()


def test_version_1_is_read_and_written_as_it_was(schema):
    saved = json.loads(FIXTURE.read_text())
    assert_same_schema(bm.Schema.from_dict(saved), schema)
    assert schema.to_dict() == saved


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2, but this batchmill reads up to 1"),
        ({"version": "1"}, "expected an integer"),
        ({"format": "other"}, "expected the format"),
        ({"fields": {}}, "a list for 'fields'"),
        ({"fields": [3]}, "'name' is missing"),
    ],
)
def test_another_document_is_refused(schema, change, message):
    with pytest.raises(ValueError, match=message):
        bm.Schema.from_dict(schema.to_dict() | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "tall"}, "'X': expected dense, sparse"),
        ({"dtype": "float8"}, "name of a dtype"),
        ({"shape": [3]}, "names 2 columns"),
        ({"shape": [-2]}, "a size or null"),
        ({"shape": [None]}, "cannot have the shape"),
        ({"columns": ["a", 1]}, "expected text"),
        ({"name": "obs/kind"}, "two fields are named"),
        ({"categories": ["a"], "ordered": "true"}, "expected true or false"),
        ({"categories": [None], "ordered": False}, "expected text"),
    ],
)
def test_a_damaged_field_is_refused(schema, change, message):
    saved = schema.to_dict()
    saved["fields"][0] |= change
    with pytest.raises(ValueError, match=message):
        bm.Schema.from_dict(saved)
