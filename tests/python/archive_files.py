"""Writers of small CIFAR and IDX files."""

import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np

IDX_CODES = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}


def idx_bytes(array):
    code = IDX_CODES[array.dtype.str[1:]]
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def python2_pickle(value):
    """What Python 2 wrote with NumPy 1: protocol 2, with `str` for names and for array data."""

    def opcodes(item):
        if isinstance(item, str):
            return opcodes(item.encode())
        if isinstance(item, bytes):
            short = len(item) < 256
            return (
                (b"U" if short else b"T") + struct.pack("<B" if short else "<I", len(item)) + item
            )
        if isinstance(item, int):
            return b"K" + bytes([item]) if 0 <= item < 256 else b"J" + struct.pack("<i", item)
        if isinstance(item, tuple):
            return b"(" + b"".join(map(opcodes, item)) + b"t"
        if isinstance(item, list):
            return b"](" + b"".join(map(opcodes, item)) + b"e"
        if isinstance(item, dict):
            return b"}q\x01(" + b"".join(opcodes(k) + opcodes(v) for k, v in item.items()) + b"u"
        fortran = item.flags.f_contiguous and not item.flags.c_contiguous
        return (
            b"cnumpy.core.multiarray\n_reconstruct\nq\x02cnumpy\nndarray\nq\x03K\x00\x85U\x01b\x87R"
            + (b"(K\x01" + opcodes(item.shape))
            + b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNN"
            + (opcodes(-1) * 2 + b"K\x00tb")
            + (b"\x88" if fortran else b"\x89")
            + (opcodes(item.tobytes("A")) + b"tb")
        )

    return b"\x80\x02" + opcodes(value) + b"."


def cifar_files(classes, edition, rows=3):
    """The files of CIFAR-10 or -100 by name. `edition` is "binary", "python2" or a protocol."""
    rng = np.random.default_rng(classes)
    if classes == 10:
        batches = [f"data_batch_{i}" for i in range(1, 6)] + ["test_batch"]
        kinds = {"": 10}
    else:
        batches = ["train", "test"]
        kinds = {"coarse_": 20, "fine_": 100}
    names = {f"{kind}label_names": [f"{kind}{i}" for i in range(n)] for kind, n in kinds.items()}

    def dump(value):
        return python2_pickle(value) if edition == "python2" else pickle.dumps(value, edition)

    files = {}
    for number, batch in enumerate(batches):
        data = rng.integers(0, 256, (rows + number, 3072), np.uint8)
        labels = {f"{k}labels": rng.integers(0, n, len(data)).tolist() for k, n in kinds.items()}
        if edition == "binary":
            files[f"{batch}.bin"] = np.column_stack([*labels.values(), data]).astype("u1").tobytes()
        else:
            data = np.asfortranarray(data) if number % 2 else data
            files[batch] = dump({"filenames": ["a.png"] * len(data), "data": data, **labels})
    if edition != "binary":
        files["batches.meta" if classes == 10 else "meta"] = dump(names)
    else:
        for key, lines in names.items():
            name = "batches.meta.txt" if classes == 10 else f"{key}.txt"
            files[name] = "\n".join([*lines, "", ""]).encode()
    return files


def packed(files, kind="tar.gz"):
    """The bytes of an archive that has the files in a folder, in the order given."""
    out = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(f"top/{name}", data)
    else:
        with tarfile.open(fileobj=out, mode="w:gz" if kind == "tar.gz" else "w") as archive:
            for name, data in files.items():
                member = tarfile.TarInfo(f"top/{name}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def unpacked(files, folder):
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder
