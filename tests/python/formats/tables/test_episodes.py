"""Episodes as their recorders save them."""

import pickle
import shutil
import tarfile

import h5py
import numpy as np
import pytest
import zarr
from cell_support import labels
from episode_support import CAMERAS, window_rows, write_aloha, write_tree
from support import assert_epoch_equals, assert_same

import batchmill as bm

pytestmark = pytest.mark.usefixtures("warnings_are_errors")

LENGTHS = [3, 5, 1, 4]
ROWS = np.arange(13)
EPISODE = np.repeat(np.arange(4), LENGTHS)


@pytest.fixture(params=["a.h5", "a.zarr"])
def path(request, tmp_path):
    return tmp_path / request.param


def assert_windows(ds, lengths, values):
    rows, real = window_rows(lengths, [-1, 0, 2])
    found = ds.windows({"t": [-1, 0, 2]})[:]
    assert_same(found["t"], np.asarray(values)[rows])
    assert_same(found["t_mask"], real)


@pytest.fixture
def robomimic(tmp_path):
    arrays = {f"data/demo_{i}/t": ROWS[i == EPISODE] for i in range(4)}
    arrays["mask/train"] = np.array(["demo_3", "demo_0"], "S")
    attributes = {f"data/demo_{i}": {"task": "ab"[i % 2], "goal": [i, 0.5]} for i in range(4)}
    attributes |= {"data": {"env": "Lift", "task": "hidden"}, "": {"version": 2}}
    attributes["data/demo_0/t"] = attributes["data/demo_3/t"] = {"unit": "s"}
    return write_tree(tmp_path / "demo.h5", arrays, attributes)


def test_a_list_of_groups_is_read_in_its_order(robomimic):
    with h5py.File(robomimic) as file:
        mask = file["mask/train"]
        lists = [mask, mask[:], mask[:].astype("U"), (b"data/" + name for name in mask[:])]
        opened = [bm.open(robomimic, group=names, episode_field="e") for names in lists]
        opened.append(bm.open(file["data"], group=mask[:], episode_field="e"))
    opened.append(bm.open(robomimic, group=["/data/demo_3/", "data/demo_[0]"]))
    assert labels(opened[0], "e") == ["data/demo_3"] * 4 + ["data/demo_0"] * 3
    for ds in opened:
        assert_windows(pickle.loads(pickle.dumps(ds)), [4, 3], [9, 10, 11, 12, 0, 1, 2])


def test_a_listed_group_must_be_there_and_be_one(robomimic, tmp_path):
    with pytest.raises(KeyError, match=r"demo\.h5: there is no group 'demo_9'"):
        bm.open(robomimic, group=["demo_0", "demo_9"])
    both = write_tree(tmp_path / "b.h5", {"train/d/t": [1], "test/d/t": [2]})
    with pytest.raises(KeyError, match="could be test/d or train/d"):
        bm.open(both, group=["d"])


def test_attributes_come_from_the_episode_or_else_from_above(robomimic):
    names = ["task", "goal", "env", "version"]
    ds = bm.open(robomimic, group="data/demo_*", attribute_fields=names)
    assert list(ds.schema) == ["t", *names]
    assert ds[:]["task"] == ["ab"[i % 2] for i in EPISODE]
    assert ds[:]["env"] == ["Lift"] * 13
    goals = np.c_[EPISODE, np.full(13, 0.5)]
    assert_epoch_equals(bm.Loader(ds, 4, shuffle=True), {"goal": goals, "version": np.full(13, 2)})
    units = bm.open(robomimic, "t", group=["demo_0", "demo_3"], attribute_fields="t/unit")
    assert units[:]["t/unit"] == ["s"] * 7
    with pytest.raises(KeyError, match=r"demo_0: there is no attribute 'tusk'.*task"):
        bm.open(robomimic, group="data/demo_*", attribute_fields=["tusk"])


def test_each_file_is_an_episode_with_its_attributes(path):
    files = [
        write_tree(path.with_stem(f"e{i}"), {"t": ROWS[i == EPISODE]}, {"": {"ok": i != 1}})
        for i in range(4)
    ]
    ds = bm.open(files, episode_field="episode", attribute_fields=["ok"])
    assert labels(ds, "episode") == [files[i].name for i in EPISODE]
    assert_same(ds[:]["ok"], EPISODE != 1)
    other = bm.open(files[2:], like=bm.open(files[:2], episode_field="e"), episode_field="e")
    assert_same(other[:]["e"], EPISODE[8:] - 2)


def test_files_in_memory_are_episodes_of_their_own(robomimic):
    ds = bm.open([robomimic.read_bytes()] * 2, group="data/demo_*", episode_field="e")
    assert_same(ds[:]["e"], np.r_[EPISODE, EPISODE + 4])


def test_one_more_observation_than_actions_is_cut_on_request(path):
    arrays = {}
    for i, steps in enumerate(LENGTHS):
        arrays[f"episode_{i}/observations"] = np.r_[ROWS[i == EPISODE], -1]
        arrays[f"episode_{i}/t"] = ROWS[i == EPISODE]
        arrays[f"episode_{i}/infos/note"] = ["x"] * steps + ["last"]
    write_tree(path, arrays)
    with pytest.raises(bm.FormatError, match=r'group="episode_\*" and lengths="shortest"'):
        bm.open(path)
    with pytest.raises(bm.FormatError, match='lengths="shortest"'):
        bm.open(path, group="episode_*")
    ds = bm.open(path, group="episode_*", lengths="shortest")
    assert_epoch_equals(bm.Loader(ds, 4, shuffle=True), {"observations": ROWS, "t": ROWS})
    assert ds[:]["infos/note"] == ["x"] * 13
    assert_windows(ds, LENGTHS, ROWS)


EDGES = {
    "ends": [3, 8, 8, 9, 13],
    "starts": np.array([[0.0, 3, 8, 9]]),
    "ids": np.repeat(["x", "b", "c", "a"], LENGTHS),
    "done": np.isin(ROWS, [2, 7, 8])[:, None],
}


@pytest.mark.parametrize("form", EDGES)
def test_episodes_are_found_in_flat_arrays(path, form):
    write_tree(path, {"data/t": ROWS, "meta/edges": EDGES[form]})
    ds = bm.open([path, path], group="data", episodes={form: "meta/edges"}, episode_field="e")
    assert_same(ds[:]["e"], np.r_[EPISODE, EPISODE + 4])
    assert_windows(pickle.loads(pickle.dumps(ds)), LENGTHS * 2, np.r_[ROWS, ROWS])


def test_ends_are_no_field_and_ids_name_their_episodes(tmp_path):
    path = write_tree(tmp_path / "a.h5", {"t": ROWS, "id": 9 - EPISODE % 3, "ends": EDGES["ends"]})
    assert list(bm.open(path, episodes={"ends": "ends"}).schema) == ["id", "t"]
    ds = bm.open(path, "t", episodes={"ids": "id"}, episode_field="e")
    assert labels(ds, "e") == (9 - EPISODE % 3).tolist()
    assert_windows(ds, LENGTHS, ROWS)


def test_a_terminal_or_a_timeout_ends_an_episode(tmp_path):
    flags = {"terminals": np.isin(ROWS, [2, 8]), "timeouts": np.isin(ROWS, [7, 8, 12]) * 1.0}
    path = write_tree(tmp_path / "a.h5", {"t": ROWS, **flags})
    assert_windows(bm.open(path, episodes={"done": ["terminals", "timeouts"]}), LENGTHS, ROWS)


def test_each_group_has_flat_episodes_of_its_own(tmp_path):
    arrays = {"a/t": ROWS[:8], "a/ends": [3, 8], "b/t": ROWS[8:], "b/ends": [1, 5]}
    path = write_tree(tmp_path / "a.h5", arrays)
    ds = bm.open(path, group="*", episodes={"ends": "ends"}, episode_field="e")
    assert_same(ds[:]["e"], EPISODE)
    assert ds.schema["e"].categories[3] == "b: 1"
    assert_windows(ds, LENGTHS, ROWS)


@pytest.mark.parametrize(
    ("form", "edges", "message"),
    [
        ("ends", [3, 8, 9], "ends at row 9, but the fields have 13"),
        ("ends", [3, 14], "ends at row 14"),
        ("ends", np.zeros(0, "i8"), "ends at row 0"),
        ("ends", LENGTHS, "decreases at index 2"),
        ("ends", [-1, 13], "found -1 at index 0"),
        ("ends", [2.5, 13], "found 2.5"),
        ("ends", ROWS == 12, 'declare it as "done"'),
        ("ends", np.ones((2, 2)), "a list of single values"),
        ("starts", [3, 8, 13], "starts at row 3"),
        ("starts", [0, 14], "starts at row 14"),
        ("ids", [1, 2], "ends at row 2"),
        ("ids", np.where(ROWS == 4, np.nan, 1), "missing in row 4"),
        ("done", EPISODE, "found 2 in row 8"),
    ],
)
def test_edges_that_do_not_fit_are_refused(tmp_path, form, edges, message):
    path = write_tree(tmp_path / "a.h5", {"t": ROWS, "edges": edges})
    with pytest.raises(bm.FormatError, match=f"a.h5: edges: .*{message}"):
        bm.open(path, "t", episodes={form: "edges"})


@pytest.mark.parametrize(("ends", "lengths"), [([3, 8], [3, 5]), ([3, 8, 20, 30], [3, 5, 5])])
def test_shortest_keeps_the_rows_that_edges_and_fields_both_have(tmp_path, ends, lengths):
    path = write_tree(tmp_path / "a.h5", {"t": ROWS, "ends": ends})
    assert_windows(bm.open(path, episodes={"ends": "ends"}, lengths="shortest"), lengths, ROWS)


def test_a_flat_array_with_an_extra_row_for_each_episode_stays_aligned(tmp_path):
    ends = np.cumsum(LENGTHS)
    path = write_tree(tmp_path / "a.h5", {"t": ROWS, "obs": np.insert(ROWS, ends, -1), "e": ends})
    with pytest.warns(UserWarning, match="one extra row of obs for each episode"):
        ds = bm.open(path, episodes={"ends": "e"}, lengths="shortest")
    assert_same(ds[:]["obs"], ROWS)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"group": []}, ValueError, "at least one group"),
        ({"group": [0]}, TypeError, "for group"),
        ({"group": 0}, TypeError, "for group"),
        ({"lengths": "longest"}, ValueError, "shortest"),
        ({"episodes": "t"}, TypeError, "'ends'"),
        ({"episodes": {"end": "t"}}, ValueError, "'ends'"),
        ({"episodes": {"ends": ["t", "t"]}}, ValueError, "one array"),
        ({"episodes": {"done": []}}, ValueError, "one array"),
        ({"episodes": {"ids": "tt"}}, KeyError, "no field 'tt'"),
        ({"episode_field": "t"}, ValueError, "field of that name"),
        ({"episode_field": ""}, ValueError, "a name"),
        ({"episode_field": "e", "fields": "e"}, ValueError, "names no array"),
        ({"row_axis": "last"}, TypeError, "integer"),
        ({"row_axis": {"tt": 0}}, KeyError, "no field 'tt'"),
        ({"row_axis": 1}, bm.FormatError, r"t: it has the shape \(13\), and so no axis 1"),
        ({"mask_and_scale": "yes"}, ValueError, "mask_and_scale"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        bm.open(write_tree(tmp_path / "a.h5", {"t": ROWS}), **options)


def test_windows_after_a_split_of_rows_warn_of_the_order_of_calls():
    ds = bm.from_arrays({"t": np.arange(100)})
    part = ds.split({"a": 0.5, "b": 0.5})["a"]
    views = [part, part.take(slice(30)), bm.concat([ds, part]), bm.zip([part]), part.select("t")]
    for view in [*views, pickle.loads(pickle.dumps(part))]:
        with pytest.warns(UserWarning, match=r"ds\.windows\(\.\.\.\)\.split\(\.\.\.\)"):
            view.windows({"t": [0, 1]})
    right = ds.windows({"t": [0, 1]}).split({"a": 0.5, "b": 0.5})["a"]
    assert_same(right[:]["t"], np.minimum(part[:]["t"][:, None] + [0, 1], 99))
    ds.take(np.arange(20, 60)).windows({"t": [0, 1]})


@pytest.mark.parametrize("seed", range(3))
def test_a_split_by_episodes_has_right_windows_and_statistics(tmp_path, seed):
    path = write_tree(tmp_path / "a.h5", {"t": ROWS, "ends": np.cumsum(LENGTHS)})
    ds = bm.open(path, episodes={"ends": "ends"}, episode_field="episode")
    for part in ds.split({"a": 0.6, "b": 0.4}, seed, by="episode").values():
        own = np.unique(part[:]["episode"])
        rows = ROWS[np.isin(EPISODE, own)]
        assert_windows(part, np.take(LENGTHS, own), rows)
        assert part.statistics("t")["mean"] == pytest.approx(rows.mean())
        means = part.statistics("t", by="episode")["mean"][own]
        assert means.tolist() == pytest.approx([ROWS[i == EPISODE].mean() for i in own])


def test_a_state_refuses_other_edges_and_outlasts_a_move(tmp_path):
    ends = np.arange(1, 201) * 3
    other = ends + (np.arange(200) == 101)
    (tmp_path / "old").mkdir()
    for name in ("a.h5", "b.h5"):
        write_tree(tmp_path / "old" / name, {"t": np.zeros(600), "ends": ends, "other": other})

    def loader(folder, edges, **options):
        ds = bm.open(tmp_path / folder, "t", episodes={"ends": edges}, **options)
        return bm.Loader(ds.windows({"t": [1]}), 8, shuffle=True)

    with pytest.raises(ValueError, match="selection of rows"):
        loader("old", "other").load_state_dict(loader("old", "ends").state_dict())
    state = loader("old", "ends", episode_field="e").state_dict()
    shutil.move(tmp_path / "old", tmp_path / "new")
    loader("new", "ends", episode_field="e").load_state_dict(state)


def test_the_disk_cache_tells_the_options_apart(tmp_path):
    x = np.arange(400 * 400).reshape(400, 400)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=x, compression="gzip").attrs["scale_factor"] = 2.0
        file["halves"], file["ends"] = [200, 400], [100, 400]

    def check(expected, offsets=None, **options):
        ds = bm.open(path, "x", **{"mask_and_scale": False, **options})
        ds = ds.windows({"x": offsets}) if offsets else ds
        for _ in range(2):
            loader = bm.Loader(ds, 20, memory="1MiB", cache=bm.DiskCache(tmp_path / "cache"))
            assert_epoch_equals(loader, {"x": expected})
        assert loader.stats()["bytes_read"] == 0

    check(x)
    check(x.T, row_axis=1)
    check(2.0 * x, mask_and_scale=True)
    for name, lengths in (("halves", [200, 200]), ("ends", [100, 300])):
        check(x[window_rows(lengths, [1])[0]], [1], episodes={"ends": name})


def test_aloha_episodes_open_with_their_frames_as_a_ragged_field(tmp_path):
    steps = [6, 9, 7]
    files = [write_aloha(tmp_path / f"episode_{i}.hdf5", n, i) for i, n in enumerate(steps)]
    camera = f"observations/images/{CAMERAS[1]}"
    frames, sizes = [], []
    for name in files:
        with h5py.File(name) as file:
            frames.extend(row.tobytes() for row in file[camera])
            sizes.extend(file["compress_len"][:].T)
    assert len({len(frame) for frame in frames}) > 1

    with pytest.raises(bm.FormatError, match=r'row_axis=\{"compress_len": 1\}'):
        bm.open(tmp_path)
    with pytest.warns(UserWarning, match="cuts off most rows of action") as caught:
        bm.open(tmp_path, lengths="shortest")
    assert len(caught) == 1
    ds = bm.open(tmp_path, row_axis={"compress_len": 1})
    assert_same(ds[:]["compress_len"], sizes)
    assert ds.schema[camera].kind == "ragged"
    joined = bm.concat([bm.open(name, camera) for name in files])
    expected = [[frames[row] for row in rows] for rows in window_rows(steps, [-1, 0])[0]]
    for view in (ds, joined):
        assert [row.tobytes() for row in view[:][camera]] == frames
        for batch in bm.Loader(view.windows({camera: [-1, 0]}), 5, shuffle=True):
            assert batch[camera] == [expected[row] for row in batch.rows]


def test_a_real_replay_buffer_splits_into_its_episodes(corpus, tmp_path):
    with tarfile.open(corpus / "zarr/pusht-replay-lowdim.zarr.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    store = zarr.open(path := tmp_path / "pusht-replay-lowdim.zarr", mode="r")
    lengths = np.diff(store["meta/episode_ends"][:], prepend=0)
    expected = store["data/action"][:][window_rows(lengths, range(-1, 15))[0]]
    for options, name in (({}, "data/action"), ({"group": "data"}, "action")):
        ds = bm.open(path, episodes={"ends": "meta/episode_ends"}, episode_field="e", **options)
        assert_same(np.bincount(ds[:]["e"]), lengths)
        part = ds.split({"train": 0.9, "test": 0.1}, by="e")["test"]
        assert_same(part.windows({name: range(-1, 15)})[:][name], expected[part.source_rows])


def test_check_takes_the_same_options(robomimic, tmp_path):
    assert bm.check(robomimic, group=["demo_3", "demo_0"]).files[0].arrays == 2
    assert "demo_9" in bm.check(robomimic, group=["demo_9"]).problems[0].message
    flat = write_tree(tmp_path / "a.h5", {"t": ROWS, "ends": [3, 12]})
    assert "ends at row 12" in bm.check(flat, episodes={"ends": "ends"}).problems[0].message
    files = [write_aloha(tmp_path / f"episode_{i}.hdf5", 3 + i, i) for i in range(4)]
    report = bm.check(files, row_axis={"compress_len": 1}, episode_field="e")
    assert report.problems == []
    assert any("ragged" in note.message for note in report.notes)
