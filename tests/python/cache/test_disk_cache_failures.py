"""Whatever happens to a disk cache costs only speed."""

import fcntl
import os
import shutil
import signal
import stat
import subprocess
import sys
import textwrap
import warnings

import h5py
import numpy as np
import pytest
from cache_support import (
    ENTRY_BYTES,
    START,
    VALUES,
    cached,
    entries,
    folder_bytes,
    source_bytes,
    warnings_of,
)
from cache_support import folder as folder
from cache_support import path as path
from support import run_python, write_h5

import batchmill as bm

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_source_changed_in_place_replaces_its_entry_even_with_its_date_put_back(tmp_path, folder):
    path = write_h5(tmp_path / "a.h5", x=VALUES)
    source_bytes(cached(path, folder))
    before = path.stat()
    with h5py.File(path, "r+") as file:
        file["x"][:] = -VALUES
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_ino) == (before.st_size, before.st_ino)
    assert source_bytes(cached(path, folder, size=ENTRY_BYTES + 8192), -VALUES) > 0
    assert source_bytes(cached(path, folder), -VALUES) == 0
    assert len(entries(folder)) == 1


def test_a_change_behind_a_virtual_dataset_is_seen(tmp_path, folder):
    layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
    layout[:] = h5py.VirtualSource("part.h5", "x", VALUES.shape)
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    for values in VALUES, -VALUES:
        write_h5(tmp_path / "new.h5", x=values).replace(tmp_path / "part.h5")
        assert source_bytes(cached(tmp_path / "all.h5", folder, memory="16MiB"), values) > 0


def test_rows_of_a_file_that_changed_while_it_was_open_are_not_stored(tmp_path, folder):
    path = write_h5(tmp_path / "a.h5", x=VALUES)
    loader = cached(path, folder)
    with h5py.File(path, "r+") as file:
        file["x"][:] = -VALUES
    with pytest.raises(bm.FormatError, match="changed"):
        next(iter(loader))
    assert not folder.exists()


def test_damage_in_the_source_comes_with_its_batch_and_is_never_stored(path, folder):
    with h5py.File(path) as file:
        chunk = file["x"].id.get_chunk_info(100)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset + 20)
        file.write(bytes(50))
    for _ in range(2):
        with pytest.raises(bm.FormatError):
            for batch in cached(path, folder, shuffle="exact"):
                assert np.array_equal(batch["x"], VALUES[batch.rows])


def noise(count):
    return np.random.default_rng(0).bytes(count)


DAMAGE = {
    "header": lambda data: noise(64) + data[64:],
    "index": lambda data: data[:600] + noise(9000) + data[9600:],
    "places swapped": lambda data: data[:512] + data[528:544] + data[512:528] + data[544:],
    "records": lambda data: data[:-90_000] + noise(50_000) + data[-40_000:],
    "never written": lambda data: data[:-90_000] + bytes(90_000),
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "noise": lambda data: noise(len(data)),
}


@pytest.mark.parametrize("running", [False, True], ids=["between runs", "between epochs"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_mended(path, folder, damage, running):
    loader = cached(path, folder)
    source_bytes(loader)
    for file in folder.iterdir():
        file.write_bytes(DAMAGE[damage](file.read_bytes()) if file.suffix == ".rows" else noise(24))
    source_bytes(loader if running else cached(path, folder))
    source_bytes(cached(path, folder))
    assert source_bytes(cached(path, folder)) == 0
    assert folder_bytes(folder) < 1.25 * ENTRY_BYTES


@pytest.mark.parametrize("deleted_at", [1, 30, 59])
def test_a_deleted_folder_is_made_again(path, folder, tmp_path, deleted_at):
    seen = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for number, batch in enumerate(cached(path, folder)):
            if number == deleted_at:
                shutil.rmtree(folder.rename(tmp_path / "gone"), ignore_errors=True)
            assert np.array_equal(batch["x"], VALUES[batch.rows])
            seen += batch.rows.tolist()
    assert sorted(seen) == list(range(len(VALUES)))
    assert len(caught) <= 1
    assert source_bytes(cached(path, folder)) > 0
    assert source_bytes(cached(path, folder)) == 0


@pytest.mark.parametrize("shuffle", [True, "exact"])
def test_a_full_cache_keeps_what_it_has(path, folder, shuffle):
    (warning,) = warnings_of(cached(path, folder, "1MiB", shuffle=shuffle))
    assert "it is full, at its size of 1" in warning
    assert 2**19 < folder_bytes(folder) <= 2**20
    (entry,) = entries(folder)
    records = entry.read_bytes()[512 + 16 * len(VALUES) :]
    other = write_h5(path.with_name("b.h5"), 16, x=VALUES)
    assert len(warnings_of(cached(other, folder, "1MiB"))) == 1
    assert len(warnings_of(cached(path, folder, "1MiB", seed=1))) == 1
    assert records in entry.read_bytes()
    assert folder_bytes(folder) <= 2**20
    whole = source_bytes(bm.Loader(bm.open(path), 50, memory="1MiB"))
    assert 0 < source_bytes(cached(path, folder, shuffle=False)) < whole


def test_a_size_too_small_for_the_index_leaves_no_entry(path, folder):
    assert len(warnings_of(cached(path, folder, "20KiB"))) == 1
    assert entries(folder) == []


def test_a_folder_that_cannot_be_made_gives_one_warning(path):
    (warning,) = warnings_of(cached(path, path / "cache", shuffle="exact"))
    assert f"{path}/cache takes no more rows" in warning
    assert "Not a directory" in warning


def test_a_write_that_the_system_refuses_gives_one_warning(path, folder):
    code = """
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))
    loader = make()
    assert count(loader) == count(loader) == 3000
    """
    assert run_python(START + code, path, folder).stderr.count("File too large") == 1
    source_bytes(cached(path, folder))
    assert source_bytes(cached(path, folder)) == 0


def test_many_fields_do_not_use_up_the_descriptors(tmp_path, folder):
    path = write_h5(tmp_path / "a.h5", **{f"x{i}": VALUES[:20] + i for i in range(300)})
    code = """
    import resource
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
    warnings.simplefilter("error", UserWarning)
    for _ in range(2):
        loader = bm.Loader(ds, 20, cache=bm.DiskCache(sys.argv[2]))
        assert np.array_equal(next(iter(loader))["x299"], values[:20] + 299)
        open(sys.argv[1], "rb").close()
    """
    run_python(START + code, path, folder)
    assert len(entries(folder)) == 128


def on_a_small_disk(size, code, path, folder):
    """Runs a program that has a file system of its own at `folder`, and returns its stderr."""
    folder.mkdir(parents=True)
    mount = f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
    if not shutil.which("unshare") or subprocess.run([*command, "true"]).returncode != 0:
        pytest.skip("this user cannot mount a file system")
    program = [sys.executable, "-c", textwrap.dedent(START + code), path, folder]
    done = subprocess.run([*command, *program], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_full_disk_gives_one_warning(path, folder):
    code = """
    warnings.simplefilter("always")
    loader = make(size="1GiB")
    assert count(loader) == count(loader) == count(loader) == 3000
    """
    assert on_a_small_disk("1m", code, path, folder).count("No space left") == 1


def test_the_default_size_is_half_of_what_was_free_at_first(path, folder):
    code = """
    for _ in range(2):
        loader = make()
        assert count(loader) == 3000
        assert " of 1.0 MiB" in loader.explain(), loader.explain()
    assert 2**19 < sum(file.stat().st_size for file in os.scandir(sys.argv[2])) <= 2**20
    """
    assert "it is full" in on_a_small_disk("2m", code, path, folder)


def test_a_read_only_folder_serves_what_it_has(path, folder):
    code = """
    import gc, subprocess
    warnings.simplefilter("always")
    assert count(make(rank=0, world_size=2)) == 1500
    gc.collect()
    subprocess.run(["mount", "-o", "remount,bind,ro", sys.argv[2]], check=True)
    half = make(rank=0, world_size=2)
    assert count(half) == 1500 and half.stats()["bytes_read"] == 0
    loader = make()
    assert count(loader) == count(loader) == 3000
    """
    assert on_a_small_disk("8m", code, path, folder).count("Read-only file system") == 1


def test_a_lock_that_is_never_released_delays_a_loader_once(path, folder):
    folder.mkdir(parents=True)
    with (folder / "batchmill.ledger").open("w") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        (warning,) = warnings_of(cached(path, folder))
    assert "another process" in warning


def test_files_are_for_their_owner_and_a_link_is_not_followed(path, folder, tmp_path):
    mask = os.umask(0)
    try:
        source_bytes(cached(path, folder))
    finally:
        os.umask(mask)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()] == [0o600] * 2
    (entry,) = entries(folder)
    (tmp_path / "notes").write_text("mine")
    entry.unlink()
    entry.symlink_to(tmp_path / "notes")
    assert len(warnings_of(cached(path, folder))) == 1
    assert entry.is_symlink()
    assert entry.read_text() == "mine"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_entry_is_neither_read_nor_deleted(path, folder):
    source_bytes(cached(path, folder))
    (entry,) = entries(folder)
    os.chown(entry, 12345, 12345)
    loader = cached(path, folder)
    assert len(warnings_of(loader)) == 1
    assert loader.stats()["bytes_read"] > 0
    assert entry.stat().st_uid == 12345


def test_a_kill_at_any_moment_leaves_a_cache_that_works(path, folder):
    code = f"""
    import shutil, time
    warnings.simplefilter("error", UserWarning)
    start = time.perf_counter()
    count(make())
    seconds = time.perf_counter() - start
    for moment in np.linspace(0, seconds, 25):
        shutil.rmtree(sys.argv[2])
        if (child := os.fork()) == 0:
            count(make())
            os._exit(0)
        time.sleep(moment)
        os.kill(child, {signal.SIGKILL})
        os.waitpid(child, 0)
        assert count(make(seed=1)) == 3000
        later = make(seed=2)
        assert count(later) == 3000 and later.stats()["bytes_read"] == 0
    """
    run_python(START + code, path, folder)


@pytest.mark.parametrize("size", [None, 2**20])
def test_processes_that_fork_in_an_epoch_share_it_and_its_size(path, folder, size):
    code = f"""
    running = iter(make({size}))
    first = next(running)
    children = []
    for seed in range(4):
        if (child := os.fork()) == 0:
            assert count([first, *running]) == count(make({size}, "exact", seed=seed)) == 3000
            os._exit(0)
        children.append(child)
    assert count([first, *running]) == 3000
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
    """
    run_python(START + code, path, folder)
    if size:
        assert size / 2 < folder_bytes(folder) <= size
    else:
        assert [entry.stat().st_size for entry in entries(folder)] == [ENTRY_BYTES]
        assert source_bytes(cached(path, folder)) == 0
