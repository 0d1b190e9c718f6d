"""Robot datasets in the layouts that their recorders write."""

import h5py
import numpy as np
from image_support import encoded

CAMERAS = ("cam_high", "cam_wrist")


def write_aloha(path, steps, seed=0):
    """One episode. The arm follows a bright square, which only the cameras show."""
    rng = np.random.default_rng(seed)
    goal = rng.uniform(-1, 1, 2)
    left, top = ((goal + 1) * [24, 16]).astype(int)
    frames = {}
    for camera in CAMERAS:
        pixels = rng.integers(0, 40, (steps, 48, 64, 3), "u1")
        pixels[:, top : top + 16, left : left + 16] = 255
        frames[camera] = [encoded(image, quality=90) for image in pixels]
    sizes = np.array([[len(frame) for frame in frames[camera]] for camera in CAMERAS])
    qpos = rng.normal(100, 0.1, (steps, 14)).astype("f4")
    with h5py.File(path, "w") as file:
        file.attrs.update(sim=False, compress=True)
        file["observations/qpos"] = qpos
        file["action"] = (qpos + np.tile(goal, 7)).astype("f4")
        file["compress_len"] = sizes.astype("f4")
        for camera in CAMERAS:
            padded = [np.frombuffer(one.ljust(sizes.max(), b"\0"), "u1") for one in frames[camera]]
            name = f"observations/images/{camera}"
            file.create_dataset(name, data=np.stack(padded), chunks=(1, sizes.max()))
    return path


def window_rows(lengths, offsets):
    """The rows of each row's window in episodes of these lengths, and which of them are real."""
    ends = np.repeat(np.cumsum(lengths), lengths)[:, None]
    starts = ends - np.repeat(lengths, lengths)[:, None]
    wanted = np.arange(sum(lengths))[:, None] + offsets
    rows = np.clip(wanted, starts, ends - 1)
    return rows, rows == wanted


def write_tree(path, arrays, attributes=None):
    """An HDF5 file, or by its suffix a Zarr store of version 2 or 3. Attributes are by path."""
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            for name, values in arrays.items():
                is_text = np.asarray(values).dtype.kind == "U"
                file[name] = np.asarray(values).astype("T") if is_text else values
            for name, values in (attributes or {}).items():
                file[name or "/"].attrs.update(values)
        return path
    import zarr

    root = zarr.open_group(path, mode="w", zarr_format=2 if "v2" in path.name else 3)
    for name, values in arrays.items():
        values = np.asarray(values)
        dtype = str if values.dtype.kind == "U" else values.dtype
        root.create_array(name, shape=values.shape, dtype=dtype)[...] = values
    for name, values in (attributes or {}).items():
        (root[name] if name else root).attrs.update(values)
    return path
