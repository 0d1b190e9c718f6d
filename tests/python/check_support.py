"""Small files with known chunks, for the tests of `check` to damage."""

import h5py
import numpy as np


def spoil(path, name, *origins):
    """Overwrites the middle of the chunks that start at `origins`."""
    with h5py.File(path) as file:
        chunks = [file[name].id.get_chunk_info_by_coord(origin) for origin in origins]
    with open(path, "r+b") as raw:
        for chunk in chunks:
            raw.seek(chunk.byte_offset + chunk.size // 2)
            raw.write(b"\xa5\x5a\xa5")


def places(report):
    return [(one.field, one.row, one.last_row) for one in report.problems]


def add_sparse(file, name, rows, width, form="csr"):
    """Four values in each row of a CSR matrix, or in each column of a CSC one."""
    group = file.create_group(name)
    group.attrs.update({"encoding-type": f"{form}_matrix", "shape": (rows, width)})
    count = rows if form == "csr" else width
    packed = {"chunks": (6,), "compression": "gzip"}
    group.create_dataset("data", data=np.arange(4 * count, dtype="f4"), **packed)
    group.create_dataset("indices", data=np.tile(np.arange(4, dtype="i4"), count), **packed)
    group.create_dataset("indptr", data=np.arange(count + 1) * 4, **packed)


def add_labels(file, name, rows):
    group = file.create_group(name)
    group.attrs["encoding-type"] = "categorical"
    group["codes"] = (np.arange(rows) % 3 - 1).astype("i1")
    group["categories"] = ["a", "b"]


def small_h5ad(path, genes="abcdefgh", rows=30):
    with h5py.File(path, "w") as file:
        file.attrs["encoding-type"] = "anndata"
        for frame, names in [("obs", map(str, range(rows))), ("var", genes)]:
            file[f"{frame}/_index"] = list(names)
            file[frame].attrs["_index"] = "_index"
        add_sparse(file, "X", rows, len(genes))
        add_sparse(file, "layers/by_gene", rows, len(genes), "csc")
        add_sparse(file, "obsp/near", rows, rows)
        add_labels(file, "obs/label", rows)
        add_labels(file, "var/kind", len(genes))
    return path
