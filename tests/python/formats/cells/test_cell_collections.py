"""Many single-cell files as one dataset."""

import pickle
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from cell_support import FORMS, cells, counts, labels, saved
from support import assert_same, run_python

import batchmill as bm


@pytest.fixture
def files(tmp_path):
    def write(*adatas):
        return [saved(adata, tmp_path / f"{i}.h5ad") for i, adata in enumerate(adatas)]

    return write


def by_name(adatas, genes):
    values = np.vstack([adata.to_df().reindex(columns=genes) for adata in adatas])
    return np.nan_to_num(values), ~np.isnan(values)


@pytest.mark.parametrize("seed", range(12))
def test_joined_genes_equal_pandas_in_any_mix_of_forms(files, seed):
    rng = np.random.default_rng(seed)
    adatas = []
    for i in range(3):
        genes = [f"g{n}" for n in rng.permutation(24)[: rng.integers(21, 25)]]
        matrix = counts(rng.integers(1, 30), len(genes), i, rng.choice(["u1", "i2", "f4"]))
        adatas.append(cells(matrix, genes, rng.choice(list(FORMS))))
    lists = [list(adata.var_names) for adata in adatas]
    asked, genes = [
        ("inner", [gene for gene in lists[0] if gene in lists[1] and gene in lists[2]]),
        ("outer", list(dict.fromkeys(lists[0] + lists[1] + lists[2]))),
        (lists[1][::-2], lists[1][::-2]),
    ][seed % 3]
    ds = bm.open(files(*adatas), genes=asked, gene_mask=True)
    values, measured = by_name(adatas, genes)
    values = values.astype(np.result_type(*(adata.X.dtype for adata in adatas)))

    assert ds.schema["X"].columns == ds.schema["X_measured"].columns == genes
    assert_same(pickle.loads(pickle.dumps(ds))[::-1]["X"], values[::-1])
    for batch in bm.Loader(ds, 7, shuffle=True, cache=bool(seed % 2)):
        assert_same(batch["X"], values[batch.rows])
        assert_same(batch["X_measured"], measured[batch.rows])
    for batch in bm.Loader(ds, 7, shuffle=True, sparse="csr"):
        rows, columns = np.nonzero(values[batch.rows])
        assert batch["X"].indices.tolist() == columns.tolist()
        assert_same(batch["X"].data, values[batch.rows][rows, columns])


def test_layers_and_raw_are_joined_on_their_own_genes(files):
    adatas = [cells(counts(2, 2, i), genes) for i, genes in enumerate(["ab", "ba"])]
    for adata, genes in zip(adatas, ["abc", "cdb"], strict=True):
        adata.layers["twice"] = 2 * adata.X
        adata.raw = cells(counts(2, 3, density=1), genes)
    ds = bm.open(files(*adatas), ["layers", "raw"], genes="inner")
    assert_same(ds[:]["layers/twice"], 2 * by_name(adatas, ["a", "b"])[0])
    assert ds.schema["raw/X"].columns == ["b", "c"]
    assert_same(ds[:]["raw/X"], by_name([a.raw.to_adata() for a in adatas], ["b", "c"])[0])


def test_differing_genes_are_an_error_unless_a_join_is_chosen(files):
    paths = files(cells(counts(1, 2), "ab", n=[1]), cells(counts(1, 2), "ba", n=[2]))
    with pytest.raises(ValueError, match=r"1.h5ad: X has other genes.*0.h5ad.*'b', not 'a'.*inner"):
        bm.open(paths)
    assert_same(bm.open(paths, "obs")[:]["obs/n"], [1, 2])


def test_genes_can_be_matched_on_a_column(files):
    first, second = cells(np.float32([[1, 2]]), "ab"), cells(np.float32([[3, 4]]), "AB")
    first.var["id"], second.var["id"] = ["e1", "e2"], pd.Categorical(["e2", "e1"])
    paths = files(first, second)
    for ds in (
        bm.open(paths, genes="inner", gene_column="id"),
        bm.from_anndata([first, second], genes="inner", gene_column="id"),
    ):
        assert ds.schema["X"].columns == ["e1", "e2"]
        assert ds[:]["X"].tolist() == [[1, 2], [4, 3]]
    with pytest.raises(KeyError, match=r"0.h5ad: var.*'ids'.*id"):
        bm.open(paths, gene_column="ids")


@pytest.mark.parametrize("form", FORMS)
def test_duplicate_names_follow_the_policy(files, form):
    paths = files(cells(np.int32([[1, 2, 4]]), "aba", form), cells(np.int32([[8, 16]]), "ba"))
    with pytest.raises(
        ValueError, match=r"0.h5ad: X: several genes are named 'a'.*duplicate_genes"
    ):
        bm.open(paths, genes="outer")
    for policy, row in (("first", [1, 2]), ("sum", [5, 2])):
        ds = bm.open(paths, genes="outer", duplicate_genes=policy)
        assert ds[:]["X"].tolist() == [row, [16, 8]]
    # Names that need no matching may repeat.
    assert bm.open(paths, genes=["b"])[:]["X"].tolist() == [[2], [8]]
    assert bm.open([paths[0]] * 2)[:]["X"].tolist() == [[1, 2, 4]] * 2


def test_a_poor_overlap_warns_and_none_is_an_error(files):
    paths = files(*(cells(counts(1, 4), genes) for genes in ("abcd", "aBCD", "WXYZ")))
    for genes in ("inner", "outer"):
        with pytest.warns(UserWarning, match=r"poor overlap.*1.h5ad: X shares only 1 of its 4"):
            bm.open(paths[:2], genes=genes)
    with pytest.warns(UserWarning, match=r"poor overlap.*1.h5ad: X has only 1"):
        bm.open(paths[:2], genes=["a", "b", "c"])
    with pytest.warns(UserWarning, match="in no file.*: typo"):
        ds = bm.open(paths[0], genes=["a", "typo", "b"], gene_mask=True)
    assert ds[0]["X_measured"].tolist() == [True, False, True]
    with pytest.raises(ValueError, match="no gene in common"):
        bm.open(paths, genes="inner")
    with pytest.raises(ValueError, match="none of the genes"):
        bm.open(paths, genes=["q"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"genes": "union"}, ValueError, "inner"),
        ({"genes": []}, ValueError, "at least one"),
        ({"genes": ["g0", "g0"]}, ValueError, "'g0' more than once"),
        ({"genes": [0]}, TypeError, "names"),
        ({"genes": {"g0"}}, TypeError, "found a set"),
        ({"duplicate_genes": "mean"}, ValueError, "sum"),
        ({"source_field": "X"}, ValueError, "already"),
    ],
)
def test_bad_options_are_refused(files, options, error, message):
    with pytest.raises(error, match=message):
        bm.open(files(cells(counts(1, 2))), **options)


def test_each_row_keeps_its_label_whatever_the_files_categories(files):
    columns = [
        pd.Categorical(["T", "B", None], ["T", "B"]),
        pd.Categorical(["B", "T", "NK"], ["NK", "B", "T"]),
        np.array(["new", "T", "B"], object),
        np.full(3, np.nan),
    ]
    numbers = [pd.Categorical([1, 2, 2]), pd.Categorical([2.0, 0.5, 1.0]), [3, 1, 1], [1, 1, 1]]
    paths = files(*(cells(counts(3, 1), k=k, n=n) for k, n in zip(columns, numbers, strict=True)))
    ds = bm.open(paths)
    assert ds.schema["obs/k"].categories == ["T", "B", "NK", "new"]
    assert labels(ds, "obs/k") == ["T", "B", None, "B", "T", "NK", "new", "T", "B", *[None] * 3]
    assert ds.schema["obs/n"].categories == [1, 2, 0.5, 3]
    assert labels(ds, "obs/n") == [1, 2, 2, 2, 0.5, 1, 3, 1, 1, 1, 1, 1]


def test_columns_that_cannot_be_joined_are_named(files):
    paths = files(cells(counts(1, 1), k=pd.Categorical(["T"])), cells(counts(1, 1), k=[0]))
    with pytest.raises(ValueError, match=r"1.h5ad: obs/k is .*int64.*0.h5ad: obs/k"):
        bm.open(paths, ["X", "obs/k"])


def test_obs_columns_that_only_some_files_have(files):
    own = {"k": pd.Categorical(["a"], ordered=True), "s": ["x"], "i": [7], "b": [True]}
    paths = files(cells(counts(1, 1), n=[1]), cells(counts(1, 1), n=[2.5], **own))
    for order in (paths, paths[::-1]):
        with pytest.warns(UserWarning, match=r"left out.*obs/k \(not in .*0.h5ad\).*join_obs"):
            assert list(bm.open(order).schema) == ["X", "obs/n"]
        with pytest.raises(KeyError, match=r"0.h5ad.*obs/k"):
            bm.open(order, ["obs/k"])
    ds = bm.open(paths, join_obs="outer")
    found = ds[:]
    assert labels(ds, "obs/k") == [None, "a"]
    assert ds.schema["obs/k"].ordered
    assert list(found["obs/s"]) == [None, "x"]
    assert_same(found["obs/i"], [np.nan, 7])
    assert_same(found["obs/b"], np.float32([np.nan, 1]))
    assert_same(found["obs/n"], [1, 2.5])
    assert list(bm.open(paths, "obs/k", join_obs="outer").schema) == ["obs/k"]
    with pytest.raises(KeyError, match="no file has the field 'obs/z'"):
        bm.open(paths, "obs/z", join_obs="outer")


def test_a_file_without_x_is_not_passed_over(files):
    paths = files(anndata.AnnData(obs=cells(counts(1, 1), n=[1]).obs), cells(counts(1, 1), n=[2]))
    with pytest.raises(ValueError, match=r"0.h5ad has no field 'X'"):
        bm.open(paths)


@pytest.mark.filterwarnings("ignore:skipped")
def test_the_source_field_tells_each_rows_file(files):
    paths = files(cells(counts(2, 1)), cells(counts(0, 3)), cells(counts(1, 1)))
    ds = bm.open(paths, source_field="file")
    assert labels(ds, "file") == [str(paths[0]), str(paths[0]), str(paths[2])]


def test_two_thousand_files_need_few_descriptors(files, tmp_path):
    genes = [f"g{n}" for n in range(6)]
    models = files(cells(counts(1, 6, 1), genes), cells(counts(1, 6, 2), genes[::-1]))
    folder = tmp_path / "many"
    folder.mkdir()
    for number in range(2000):
        shutil.copyfile(models[number % 2], folder / f"{number}.h5ad")
    script = """
import resource, sys
import numpy as np
import batchmill as bm
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
ds = bm.open(sys.argv[1], genes="outer")
found = np.full((len(ds), 6), np.nan, np.float32)
for batch in bm.Loader(ds, 256, shuffle=True):
    found[batch.rows] = batch["X"]
np.save(sys.argv[2], found)
"""
    run_python(script, folder, tmp_path / "found.npy")
    pair = np.vstack([counts(1, 6, 1), counts(1, 6, 2)[:, ::-1]])
    assert_same(np.load(tmp_path / "found.npy"), np.tile(pair, (1000, 1)))
