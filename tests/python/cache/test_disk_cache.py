"""What a disk cache serves, to whom, and what it keeps apart."""

import io
import json
import pickle

import h5py
import numpy as np
import pytest
import scipy.sparse
from cache_support import ENTRY_BYTES, VALUES, cached, entries, source_bytes, warnings_of
from cache_support import folder as folder
from cache_support import path as path
from cell_support import cells, counts, saved
from network import *  # noqa: F403
from servers import Answer, files
from support import assert_epoch_equals, assert_same, epoch_rows, write_h5, write_h5ad

import batchmill as bm

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:shuffle=True. a batch draws on only"
)


def plain(value):
    if scipy.sparse.issparse(value):
        return [plain(part) for part in (value.data, value.indices, value.indptr)]
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def assert_cache_changes_nothing(ds, folder, **options):
    """Bit for bit, both while it fills and in a later run, which reads nothing from the source."""

    def run(cache):
        loader = bm.Loader(ds, 16, cache=cache, row_field="row", **options)
        batches = [{name: plain(value) for name, value in batch.items()} for batch in loader]
        return batches, loader.stats()["bytes_read"]

    expected, read = run(True)
    assert read > 0
    assert run(bm.DiskCache(folder))[0] == expected
    assert run(bm.DiskCache(folder)) == (expected, 0)


@pytest.mark.parametrize("shuffle", [False, True, "exact", bm.BlockShuffle(7, 100)], ids=str)
@pytest.mark.parametrize("memory", ["1MiB", "1GiB"])
def test_one_epoch_in_any_order_fills_it_and_gives_the_same_batches(path, folder, shuffle, memory):
    assert_cache_changes_nothing(bm.open(path), folder, shuffle=shuffle, memory=memory)
    assert [entry.stat().st_size for entry in entries(folder)] == [ENTRY_BYTES]
    assert source_bytes(cached(path, folder, shuffle="exact", seed=5, memory="700KiB")) == 0


def test_an_exact_shuffle_decodes_the_source_once(path, folder):
    loader = cached(path, folder, shuffle="exact")
    source_bytes(loader)
    assert loader.stats()["bytes_decoded"] <= 1.1 * VALUES.nbytes
    assert "times an epoch" not in loader.explain()
    without = bm.Loader(bm.open(path), 50, shuffle="exact", memory="1MiB").explain()
    assert "DiskCache(folder) would decode the data once, into about 1.5 MiB" in without


def test_a_loader_reads_the_source_in_its_first_epoch_only(path, folder):
    loader = cached(path, folder)
    assert source_bytes(loader) > 0
    assert source_bytes(loader) == 0
    assert f"Disk cache: {folder} holds 1.5 MiB" in loader.explain()


def test_ranks_fill_it_between_them(path, folder):
    for rank in range(3):
        epoch_rows(cached(path, folder, rank=rank, world_size=3))
    assert source_bytes(cached(path, folder, seed=1)) == 0


def test_a_state_loads_with_or_without_it(path, folder):
    loader = bm.Loader(bm.open(path), 50, shuffle=True, memory="1MiB")
    batches = iter(loader)
    next(batches)
    resumed = pickle.loads(pickle.dumps(cached(path, folder)))
    resumed.load_state_dict(loader.state_dict())
    assert epoch_rows(resumed) == epoch_rows(batches)
    assert entries(folder)


def test_views_share_the_entry_of_their_data(path, folder):
    ds = bm.open(path)
    order = np.random.default_rng(0).permutation(3000)
    source_bytes(cached(ds.take(order[:2000]), folder), VALUES[order[:2000]])
    source_bytes(cached(ds.take(order[2000:]), folder), VALUES[order[2000:]])
    assert source_bytes(cached(ds, folder)) == 0
    assert source_bytes(cached(ds.take(slice(5, 2900)), folder), VALUES[5:2900]) == 0
    assert source_bytes(cached(ds.take([7, 7, 3] * 900), folder), VALUES[[7, 7, 3] * 900]) == 0
    windows = VALUES[np.clip(np.arange(3000)[:, None] + [-1, 0, 2], 0, 2999)]
    assert source_bytes(cached(ds.windows({"x": [-1, 0, 2]}), folder), windows) == 0
    assert len(entries(folder)) == 1


def test_selections_of_equal_shape_are_kept_apart(tmp_path, folder):
    a, b = np.arange(2 * 200 * 32).reshape(2, 200, 32)
    pairs = np.zeros(200, [("p", "i8", 32), ("q", "i8", 32)])
    pairs["p"], pairs["q"] = a + 1, b + 1
    one = write_h5(tmp_path / "one.h5", 16, x=a, y=b, pairs=pairs)
    two = write_h5(tmp_path / "two.h5", 16, x=b)
    x = bm.open(one, "x")
    selections = [
        (x, a),
        (bm.open(one, "y").rename({"y": "x"}), b),
        (bm.open(two), b),
        (bm.open(one, "pairs/p").rename({"pairs/p": "x"}), a + 1),
        (bm.open(one, "pairs/q").rename({"pairs/q": "x"}), b + 1),
        (bm.open([one, two], "x"), np.r_[a, b]),
        (bm.open([two, one], "x"), np.r_[b, a]),
    ]
    for cut in np.s_[:16, 16:, ::2, ::-1, 15::-1]:
        selections.append((bm.open(one, "x", slices={"x": cut}), a[:, cut]))
    for rows in slice(0, 2), slice(2, 4), [4, 0], [0, 4]:
        selections.append((bm.concat([x.take(rows), x]), np.r_[a[rows], a]))
    for offset in 1, 2:
        ahead = a[np.minimum(np.arange(200) + offset, 199), None]
        selections.append((bm.concat([x.windows({"x": [offset]})] * 2), np.r_[ahead, ahead]))
    for ds, values in selections:
        assert source_bytes(cached(ds, folder), values) > 0
    for ds, values in selections:
        assert source_bytes(cached(ds, folder), values) == 0


def test_ragged_fields_over_the_same_values_are_kept_apart(tmp_path, folder):
    tokens, padded = np.arange(300), np.arange(300).reshape(3, 100)
    arrays = {"tokens": tokens, "padded": padded, "a": [0, 100, 150, 300], "b": [0, 150, 200, 300]}
    arrays |= {"m": [100, 20, 30], "n": [20, 100, 30]}
    path = write_h5(tmp_path / "a.h5", **{name: np.array(one) for name, one in arrays.items()})
    for parts in [
        *({"values": "tokens", "offsets": name} for name in "ab"),
        *({"padded": "padded", "lengths": name} for name in "mn"),
    ]:
        assert_cache_changes_nothing(bm.open(path, "x", ragged={"x": parts}), folder)
    assert len(entries(folder)) == 4


@pytest.mark.parametrize("shuffle", [True, "exact"])
def test_strings_sequences_and_large_rows_come_back(tmp_path, folder, shuffle):
    texts = ["é" * (row % 150) for row in range(300)]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["text"] = texts
        file["pairs"] = np.array([texts, texts[::-1]], h5py.string_dtype()).T
        file["fixed"] = np.array([text.encode() for text in texts])
        ids = file.create_dataset("ids", 300, h5py.vlen_dtype("i4"))
        for row in range(300):
            ids[row] = np.arange(row % 90)
        image = np.random.default_rng(0).integers(0, 255, (300, 64, 64, 3), "u1")
        file.create_dataset("image", data=image, compression="gzip")
    assert_cache_changes_nothing(bm.open(tmp_path / "a.h5"), folder, shuffle=shuffle, memory="3MiB")
    assert len(entries(folder)) == 5


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("genes", [200, 70_000])
def test_sparse_rows_come_back_in_about_two_bytes_a_value(tmp_path, folder, form, genes):
    x = scipy.sparse.csr_matrix(counts(400, 200))
    x.resize(400, genes)
    ds = bm.open(write_h5ad(tmp_path / "a.h5ad", x.asformat(form), chunk=512), "X")
    assert_cache_changes_nothing(ds, folder, shuffle="exact", sparse="csr", memory="512KiB")
    assert entries(folder)[0].stat().st_size < 2.5 * x.nnz
    for batch in cached(ds, folder, sparse="csr"):
        assert (batch["X"] != x[batch.rows]).nnz == 0


@pytest.mark.parametrize("shuffle", [True, "exact"])
@pytest.mark.parametrize("genes", [slice(None), slice(1000, 2000)], ids=["all", "some"])
def test_large_sparse_rows_come_straight_from_a_whole_cache(tmp_path, folder, shuffle, genes):
    x = counts(1500, 6000)
    names = [f"g{i}" for i in range(6000)]
    path = saved(cells(x, names), tmp_path / "a.h5ad")
    ds = bm.open(path, "X", genes=names[genes]).take(np.arange(1, 1500))
    options = {"shuffle": shuffle, "sparse": "csr", "memory": "6MiB", "threads": 2}
    expected = [batch.rows for batch in bm.Loader(ds, 32, **options)]

    def bytes_read():
        loader = bm.Loader(ds, 32, cache=bm.DiskCache(folder), **options)
        for batch, rows in zip(list(loader), expected, strict=True):
            assert batch["X"].has_canonical_format
            assert np.array_equal(batch["X"].toarray(), x[1 + rows, genes])
        return loader.stats()["bytes_read"]

    assert bytes_read() > 0
    assert bytes_read() == 0
    with entries(folder)[0].open("r+b") as file:
        file.seek(-50_000, io.SEEK_END)
        file.write(bytes(10_000))
    assert bytes_read() > 0
    assert bytes_read() == 0


def test_joined_genes_and_totals_over_all_genes_are_right(tmp_path, folder):
    x = counts(300, 120)
    x[::2] /= 3
    names = [f"g{i}" for i in range(120)]
    paths = [
        saved(cells(x[:150], names), tmp_path / "a.h5ad"),
        saved(cells(x[150:, ::-1], names[::-1], form="dense"), tmp_path / "b.h5ad"),
    ]
    for genes in slice(0, 40), slice(40, 80):
        ds = bm.open(paths, "X", genes=names[genes])
        for over in None, "all", "selected":
            transforms = [bm.NormalizeTotal("X", 100, over=over)] if over else []
            assert_cache_changes_nothing(ds, folder, transforms=transforms, shuffle=True)
        assert_epoch_equals(cached(ds, folder), {"X": x[:, genes]})
        before = entries(folder)
        assert_epoch_equals(cached(ds.take([9, 200]), folder), {"X": x[[9, 200], genes]})
        assert entries(folder) == before


def test_labels_that_the_budget_cannot_keep_are_cached_with_their_codes(tmp_path, folder):
    labels = [np.arange(20_000) % 3, np.arange(20_000) % 5 + 2]
    paths = [
        write_h5ad(tmp_path / f"{i}.h5ad", np.zeros((20_000, 1), "f4"), own)
        for i, own in enumerate(labels)
    ]
    ds = bm.open(paths, "obs/label")
    for _ in range(2):
        loader = bm.Loader(ds, 500, memory="256KiB", cache=bm.DiskCache(folder))
        assert_same(
            np.concatenate([batch["obs/label"] for batch in loader]), np.concatenate(labels)
        )
    assert loader.stats()["bytes_read"] == 0


def test_a_url_is_cached_by_its_etag_and_without_its_secrets(path, folder, serve):
    contents = {"a.h5": path.read_bytes()}
    url = serve(files(contents)).url.replace("//", "//ada:sesame@") + "/a.h5"
    assert source_bytes(cached(url + "?X-Amz-Signature=sesame", folder)) > 0
    assert source_bytes(cached(url + "?X-Amz-Signature=other", folder)) == 0
    assert not any(b"sesame" in file.read_bytes() for file in folder.iterdir())
    contents["a.h5"] = write_h5(path, x=VALUES).read_bytes()
    source_bytes(cached(url, folder))
    contents["a.h5"] = write_h5(path, x=-VALUES).read_bytes()
    assert source_bytes(cached(url, folder), -VALUES) > 0
    assert len(entries(folder)) == 1


def test_a_source_whose_changes_cannot_be_told_is_not_cached(path, folder, serve):
    def untagged(request):
        answer = files({"a.h5": path.read_bytes()})(request)
        return Answer(answer.status, {**answer.headers, "etag": None}, answer.body)

    tagged = serve(files({"a.h5": path.read_bytes()})).url + "/a.h5?shard=1"
    for source in io.BytesIO(path.read_bytes()), serve(untagged).url + "/a.h5", tagged:
        loader = cached(source, folder, memory="16MiB")
        (warning,) = warnings_of(loader)
        assert "x is not cached on disk" in warning
        assert warning in loader.explain()
    assert warnings_of(cached(bm.from_arrays({"x": VALUES}), folder)) == []
    assert not folder.exists()


def test_bad_arguments_are_refused_at_once(tmp_path, monkeypatch):
    for arguments in ("",), ("s3://bucket/cache",), ("c", 0), ("c", "much"):
        with pytest.raises(ValueError, match="expected"):
            bm.DiskCache(*arguments)
    with pytest.raises(TypeError, match="expected a path"):
        bm.DiskCache(None)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert bm.DiskCache("c") == bm.DiskCache("~/c") == bm.DiskCache(tmp_path / "c")


def test_the_command_fills_lists_and_clears_only_its_own_files(run_command, path, folder):
    def run(*arguments, status=0):
        done = run_command("cache", *arguments)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    assert json.loads(run("list", folder, "--json"))["entries"] == []
    assert "freed 0" in run("clear", folder)
    assert not folder.exists()
    assert "it is full" in run("fill", folder, path, "-q", "--size", "1MiB", status=1)
    assert "--size" in run("fill", folder, path, "--size", "much", status=2)
    assert "3,000 of 3,000" in run("fill", folder, path, "-q", "-m", "256KiB")
    assert source_bytes(cached(path, folder)) == 0
    (entry,) = json.loads(run("list", folder, "--json"))["entries"]
    assert (entry["source"], entry["bytes"]) == (f"{path}: x", ENTRY_BYTES)

    (own,) = entries(folder)
    others = [folder / name for name in ("notes.txt", "0" * 24 + ".rows", own.name + ".copy")]
    for other in others:
        other.write_bytes(own.read_bytes())
    own.write_bytes(b"damaged")
    assert "damaged" in run("list", folder)
    run("clear", folder)
    assert set(folder.iterdir()) == set(others)
