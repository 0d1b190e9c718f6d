"""Loom files as loompy and SCENIC write them."""

import h5py
import numpy as np
import pytest
from cell_support import counts
from support import assert_same

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("error")

MATRIX = counts(3, 2, density=1)


def loom(path, genes=(), cells=()):
    with h5py.File(path, "w") as file:
        file["matrix"] = MATRIX.T
        file.create_group("row_attrs").update(genes)
        file.create_group("col_attrs").update(cells)
    return path


@pytest.mark.parametrize("attribute", ["gene_name", "Accession", "features of ours"])
def test_loom_genes_are_joined_by_name_under_any_attribute(tmp_path, attribute):
    paths = [
        loom(tmp_path / f"{i}.loom", {attribute: names, "Chromosome": [b"1", b"1"], "gene": [5, 6]})
        for i, names in enumerate([[b"A", b"B"], [b"B", b"A"]])
    ]
    with pytest.raises(ValueError, match="other genes"):
        bm.open(paths)
    ds = bm.open(paths, genes="inner")
    assert ds.schema["X"].columns == ["A", "B"]
    assert_same(ds[:]["X"], np.vstack([MATRIX, MATRIX[:, ::-1]]))


def test_inferred_gene_names_are_no_part_of_a_state(tmp_path):
    """So a state from when the file had none still loads."""
    bare = bm.Loader(bm.open(loom(tmp_path / "a.loom")), 1)
    next(iter(bare))
    named = bm.Loader(bm.open(loom(tmp_path / "b.loom", {"gene_name": [b"A", b"B"]})), 1)
    named.load_state_dict(bare.state_dict())
    assert [batch.rows.tolist() for batch in named] == [[1], [2]]


def test_loom_cells_are_named_under_other_attributes(tmp_path):
    path = loom(tmp_path / "a.loom", cells={"cell_names": [b"p", b"q", b"r"]})
    batch = bm.open(path, ["obs_names", "obs"])[:]
    assert list(batch["obs_names"]) == list(batch["obs/cell_names"]) == ["p", "q", "r"]


def test_the_members_of_a_compound_attribute_are_fields(tmp_path):
    points = np.array([(1, 2), (3, 4), (5, 6)], [("_X", "f4"), ("_Y", "f4")])
    scores = np.array([(0.5,), (0,), (0.25,)], [("Sox2(+)", "f8")])
    regulons = np.array([(1,), (0,)], [("Sox2(+)", "i8")])
    path = loom(
        tmp_path / "a.loom",
        {"Gene": [b"A", b"B"], "Regulons": regulons},
        {"Embedding": points, "RegulonsAUC": scores},
    )
    batch = bm.open(path)[:]
    assert list(batch) == ["X", "obs/Embedding/_X", "obs/Embedding/_Y", "obs/RegulonsAUC/Sox2(+)"]
    assert_same(batch["obs/Embedding/_Y"], points["_Y"])
    assert_same(batch["obs/RegulonsAUC/Sox2(+)"], scores["Sox2(+)"])
    assert list(bm.open(path, "obs/Embedding/_X").schema) == ["obs/Embedding/_X"]


def test_loom_text_has_its_character_references_decoded(tmp_path):
    def stored(texts):
        return np.array([text.encode("ascii", "xmlcharrefreplace") for text in texts])

    genes, kinds = ["TNF\u03b1", "R&D"], ["\u03b3\u03b4 T <1%", "B & T", ""]
    ds = bm.open(loom(tmp_path / "a.loom", {"Gene": stored(genes)}, {"kind": stored(kinds)}))
    assert ds.schema["X"].columns == genes
    assert list(ds[[2, 0, 1, 0]]["obs/kind"]) == [kinds[row] for row in (2, 0, 1, 0)]
    assert [batch["obs/kind"][0] for batch in bm.Loader(ds, 1)] == kinds


def test_loom_genes_are_joined_by_numeric_ids(tmp_path):
    for name, ids in {"a": [7157, 672], "b": [672, 7157]}.items():
        with h5py.File(tmp_path / f"{name}.loom", "w") as file:
            file["matrix"] = np.float32(ids)[:, None]
            file["row_attrs/EntrezID"], file["row_attrs/Count"] = ids, [1, 2]
            file["col_attrs/CellID"] = [name]
    ds = bm.open(tmp_path, genes="inner")
    assert ds.schema["X"].columns == ["7157", "672"]
    assert ds[:]["X"].tolist() == [[7157, 672]] * 2
