"""What is left of a file when its writer fails."""

import errno
import gc
import os
import signal
import stat
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import batchmill as bm
from batchmill.compat import H5Dict

# A limit on the size of files makes writes fail as they do on a full disk.
PRELUDE = """
import os, resource, signal, sys
import numpy as np
from batchmill.compat import H5Dict
path = sys.argv[1]
def limit(size): resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "folder").mkdir()
    with h5py.File(tmp_path / "folder/model.h5", "w") as file:
        file["old"] = np.arange(5)
    return tmp_path / "folder/model.h5"


def run(path, code):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), path]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def content(path):
    with h5py.File(path) as file:
        return {name: file[name][()].tolist() for name in file}


def assert_untouched(path):
    assert content(path) == {"old": [0, 1, 2, 3, 4]}
    assert os.listdir(path.parent) == [path.name]


def test_a_killed_writer_leaves_the_old_file(path):
    before = path.read_bytes()
    code = "d = H5Dict(path, 'w'); d['new'] = np.ones(99999); d.flush(); os.kill(os.getpid(), 9)"
    assert run(path, code).returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def test_an_exception_in_with_leaves_the_old_file(path):
    for target in (path, path.with_name("new.h5")):
        with pytest.raises(KeyboardInterrupt), H5Dict(target, "w") as store:
            store["new"] = np.arange(3)
            raise KeyboardInterrupt
    del store
    assert_untouched(path)


def test_after_a_full_disk_the_new_file_is_never_committed(path):
    done = run(
        path,
        """
        limit(50_000)
        closed, dropped, kept = (H5Dict(path, "w") for _ in range(3))
        for d in (closed, dropped, kept):
            try:
                d["new"] = np.ones(99999)
            except OSError as error:
                print(error.errno)
        try:
            closed.close()
        except OSError as error:
            print(error)
        del dropped
        """,
    )
    assert (done.returncode, done.stdout.split()[:3]) == (0, [str(errno.EFBIG)] * 3), done.stderr
    assert "model.h5: cannot save it, as an earlier write failed" in done.stdout
    assert done.stderr.count("an earlier write failed") == 2
    assert_untouched(path)


def test_appending_to_a_full_disk_changes_nothing_wherever_it_fills_up(path):
    done = run(
        path,
        """
        d = H5Dict(path, "a")
        failures = 0
        for key, value in [("a/b/c", np.ones(300)), ("text", "x" * 5000), ("n", ["abc"] * 30000)]:
            before = open(path, "rb").read()
            for room in (int(1.5**power) for power in range(40)):
                limit(len(before) + room)
                try:
                    d[key] = value
                    break
                except OSError:
                    failures += 1
                    assert open(path, "rb").read() == before and key not in d
        print(failures)
        """,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout) > 50
    with h5py.File(path) as file:
        assert (file["a/b/c"][:].sum(), file["old"][4], len(file.attrs["n1"])) == (300, 4, 15000)


def test_appended_values_survive_a_kill_even_in_the_newest_format(path):
    with h5py.File(path, "w", libver=("v110", "v110")) as file:
        file["old"] = 1
    run(path, "d = H5Dict(path); d['new'] = np.arange(2); os.kill(os.getpid(), 9)")
    assert content(path) == {"old": 1, "new": [0, 1]}


def test_appending_keeps_what_came_before_an_exception(path):
    with pytest.raises(RuntimeError), H5Dict(path, "a") as store:
        store["new"] = np.arange(2)
        raise RuntimeError
    assert content(path) == {"old": [0, 1, 2, 3, 4], "new": [0, 1]}


def test_only_reading_in_append_mode_does_not_touch_the_file(path):
    before = path.stat().st_mtime_ns
    with H5Dict(path) as store:
        assert store["old"][1] == 1
    assert path.stat().st_mtime_ns == before


def test_an_unclosed_file_is_committed_with_the_last_of_its_groups(path):
    group = H5Dict(path, "w")["g"]
    gc.collect()
    group["x"] = np.arange(2)
    assert content(path) == {"old": [0, 1, 2, 3, 4]}
    del group
    with h5py.File(path) as file:
        assert (list(file), file["g/x"][1]) == (["g"], 1)


def test_an_unclosed_file_is_committed_at_a_normal_exit_only(path):
    code = "d = H5Dict(path, 'w'); d['new'] = np.arange(2); d.cycle = d; "
    assert "ZeroDivisionError" in run(path, code + "1 / 0").stderr
    assert_untouched(path)
    done = run(path, code)
    assert (done.returncode, done.stderr, content(path)) == (0, "", {"new": [0, 1]})


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_forked_child_neither_writes_nor_commits_nor_unlocks(path, mode):
    done = run(
        path,
        f"""
        import fcntl
        d = H5Dict(path, {mode!r})
        d["first"] = np.arange(2)
        before = open(path, "rb").read()
        if os.fork() == 0:
            print(d["first"])
            try:
                d["child"] = np.arange(3)
            except Exception as error:
                print(error)
            sys.exit()
        assert os.wait()[1] == 0 and open(path, "rb").read() == before
        try:
            fcntl.flock(open(path), fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            print("locked")
        d["second"] = np.arange(1)
        """,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "[0 1]" in done.stdout
    assert "a forked process cannot write" in done.stdout
    assert ("locked" in done.stdout) == (mode == "a")
    assert set(content(path)) - {"old"} == {"first", "second"}


def test_a_link_is_written_through_and_permissions_are_kept(path, tmp_path):
    path.chmod(0o640)
    (link := tmp_path / "latest.h5").symlink_to("folder/model.h5")
    (dangling := tmp_path / "next.h5").symlink_to("folder/next.h5")
    for target in (link, dangling):
        with H5Dict(target, "w") as store:
            store["new"] = np.arange(1)
        assert (target.is_symlink(), content(target.resolve())) == (True, {"new": [0]})
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    (plain := tmp_path / "plain").touch()
    assert dangling.stat().st_mode == plain.stat().st_mode


def test_a_change_of_folder_does_not_move_the_target(path, tmp_path, monkeypatch):
    monkeypatch.chdir(path.parent)
    with H5Dict(path.name, "w") as store:
        monkeypatch.chdir(tmp_path)
        store["new"] = np.arange(1)
    assert content(path) == {"new": [0]}


def test_write_protection_is_respected(path):
    # Root ignores permissions, so the child gives that up, in a folder that anyone can reach.
    with tempfile.TemporaryDirectory() as name:
        for folder, folder_mode, file_mode in [("a", 0o555, 0o666), ("b", 0o777, 0o444)]:
            (target := Path(name, folder, "model.h5")).parent.mkdir()
            target.write_bytes(path.read_bytes())
            target.chmod(file_mode)
            target.parent.chmod(folder_mode)
        os.chmod(name, 0o755)
        code = """
            if os.getuid() == 0:
                os.setuid(65534)
            for folder in "ab":
                for mode in "rwa":
                    try:
                        H5Dict(f"{path}/{folder}/model.h5", mode).close()
                    except PermissionError:
                        print(folder + mode)
            """
        assert run(name, code).stdout.split() == ["aw", "bw", "ba"]
        assert_untouched(Path(name, "b/model.h5"))


def test_a_file_that_h5py_reads_can_be_replaced_but_not_changed(path):
    with h5py.File(path) as file:
        assert H5Dict(path, "r")["old"][2] == 2
        with pytest.raises(OSError, match="open elsewhere"):
            H5Dict(path, "a")
        with H5Dict(path, "w") as store:
            store["new"] = np.arange(1)
        assert file["old"][4] == 4
    assert content(path) == {"new": [0]}


def test_two_writers_keep_each_other_out(path):
    with h5py.File(path, "a"):
        for mode in "aw":
            with pytest.raises(OSError, match="open elsewhere"):
                H5Dict(path, mode)
    with H5Dict(path, "a"), pytest.raises(OSError, match="lock"):
        h5py.File(path, "a")
    assert_untouched(path)


def test_bad_targets_are_refused_when_they_are_opened(path):
    with pytest.raises(FileNotFoundError):
        H5Dict(path.with_name("none.h5"), "r")
    (text := path.with_name("notes.txt")).write_text("not HDF5")
    os.mkfifo(pipe := path.with_name("pipe"))
    for mode in "aw":
        with pytest.raises(FileNotFoundError):
            H5Dict(path.parent / "none/a.h5", mode)
        with pytest.raises(IsADirectoryError):
            H5Dict(path.parent, mode)
        with pytest.raises(ValueError, match="not a regular file"):
            H5Dict(pipe, mode)
    for mode in "ra":
        with pytest.raises(bm.FormatError, match=r"notes\.txt"):
            H5Dict(text, mode)
    assert text.read_text() == "not HDF5"


def test_a_link_into_another_file_is_read_but_not_written(path):
    with h5py.File(outer := path.with_name("outer.h5"), "w") as file:
        file["other"] = h5py.ExternalLink(path.name, "/")
    with H5Dict(outer) as store:
        assert store["other"]["old"][3] == 3
        for target, key in [(store, "other/x"), (store["other"], "x")]:
            with pytest.raises(ValueError, match="another file"):
                target[key] = np.arange(2)
    assert content(path) == {"old": [0, 1, 2, 3, 4]}


def test_threads_share_one_file(path):
    def write(number):
        store[f"x{number}"] = np.full(3, number)
        return int(store[f"x{number}"][0])

    with H5Dict(path, "w") as store, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write, range(40))) == list(range(40))
    assert content(path) == {f"x{number}": [number] * 3 for number in range(40)}
