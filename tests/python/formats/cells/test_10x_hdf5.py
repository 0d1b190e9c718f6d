"""10x HDF5 files as Cell Ranger writes them."""

import h5py
import numpy as np
import pytest
import scipy.sparse
from cell_support import counts

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("error")


COUNTS = counts(6, 4, dtype=np.int32, density=0.9)


def tenx(path, **features):
    matrix = scipy.sparse.csr_matrix(COUNTS)
    with h5py.File(path, "w") as file:
        group = file.create_group("matrix")
        group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr, shape=[4, 6])
        group["barcodes"] = list("ACGTUV")
        group["filtered_barcodes"] = np.arange(6) < 2
        group.create_group("features").update(features)
    return path


def test_a_matrix_of_probes_has_the_ids_of_genes_and_of_probes(tmp_path):
    probes = ["E1|a", "E1|b", "E2|a", "E3|a"]
    path = tenx(tmp_path / "a.h5", name=probes, id=probes, gene_id=["E1", "E1", "E2", "E3"])
    assert bm.open(path, gene_column="probe_ids").schema["X"].columns == probes
    ds = bm.open(path, gene_column="gene_ids", duplicate_genes="sum")
    assert ds.schema["X"].columns == ["E1", "E2", "E3"]
    assert ds[:]["X"].tolist() == np.add.reduceat(COUNTS, [0, 2, 3], axis=1).tolist()
    assert bm.open(path, "obs/filtered_barcodes")[:]["obs/filtered_barcodes"].sum() == 2


GENES = {"modality": "Gene Expression"}


@pytest.mark.parametrize(
    ("options", "over", "served", "summed", "warning"),
    [
        (GENES, "all", [0, 2, 3], [0, 1, 2, 3], 'over="modality"'),
        (GENES, "modality", [0, 2, 3], [0, 2, 3], None),
        (GENES | {"genes": ["c", "a"]}, "modality", [3, 0], [0, 2, 3], None),
        (GENES, "selected", [0, 2, 3], [0, 2, 3], None),
        ({}, "selected", [0, 1, 2, 3], [0, 1, 2, 3], 'modality="Gene Expression"'),
        ({"genes": ["c", "a"]}, "all", [3, 0], [0, 1, 2, 3], 'modality="Gene Expression"'),
        ({"genes": ["c", "a"]}, "selected", [3, 0], [0, 3], None),
        ({"genes": ["CD3"]}, "selected", [1], [1], None),
    ],
)
@pytest.mark.parametrize("cache", ["none", "memory", "disk"])
def test_a_total_tells_genes_from_antibodies(
    tmp_path, options, over, served, summed, warning, cache, recwarn
):
    types = ["Gene Expression", "Antibody Capture", "Gene Expression", "Gene Expression"]
    path = tenx(tmp_path / "a.h5", name=["a", "CD3", "b", "c"], feature_type=types)
    ds = bm.open([path, path], **options).take(np.arange(1, 12))
    expected = COUNTS[:, served] / np.maximum(1, COUNTS[:, summed].sum(1, keepdims=True))
    loader = bm.Loader(
        ds,
        4,
        shuffle=True,
        cache=bm.DiskCache(tmp_path / "cache") if cache == "disk" else cache == "memory",
        transforms=[bm.NormalizeTotal("X", 1, over=over)],
    )
    for batch in [*loader, *loader]:
        np.testing.assert_allclose(batch["X"], expected[(batch.rows + 1) % 6], rtol=1e-6)
    assert [warning in str(given.message) for given in recwarn] == [True] * bool(warning)
