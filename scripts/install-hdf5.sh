#!/usr/bin/env bash
# Puts conda-forge's HDF5 2 into a folder, for HDF5_ROOT and OPENSSL_ROOT_DIR. It needs micromamba.
#
# Only libhdf5 and the libraries that it needs are taken, with their licences: conda-forge's curl
# would look for certificates in a folder that users do not have.
set -euo pipefail
mkdir -p "$1"
root=$(realpath "$1")
[[ ! -e $root/include/hdf5.h ]] || exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
conda=$work/conda
micromamba create --yes --quiet --prefix "$conda" --channel conda-forge "hdf5=2.*=nompi*"

# It needs a newer libcrypto than Debian's, and libssl has to be of the same version.
names=(libhdf5.so libcrypto.so libssl.so)
for library in $(ldd "$conda/lib/libhdf5.so" | grep -o "$conda/[^ ]*"); do
  [[ $library == */libz.so* ]] || names+=("$(basename "$library")")
done

python3 - "$conda" "$root" "${names[@]}" <<'END'
import json, shutil, sys
from pathlib import Path

conda, root, *names = sys.argv[1:]
packages = [json.loads(path.read_text()) for path in Path(conda).glob("conda-meta/*.json")]
Path(root, "lib").mkdir(exist_ok=True)
for name in names:
    (owner,) = (package for package in packages if f"lib/{name}" in package["files"])
    # An installed copy would look for plugins and settings under the temporary folder.
    files = Path(owner["extracted_package_dir"])
    for library in files.glob(f"lib/{name}*"):
        (copy := Path(root, "lib", library.name)).unlink(missing_ok=True)
        shutil.copy(library, copy, follow_symlinks=False)
    shutil.copytree(files / "info/licenses", Path(root, "licences", owner["name"]), dirs_exist_ok=True)
END

if ldd -r "$root/lib/libhdf5.so" 2>&1 | grep -E 'not found|undefined symbol'; then
  echo "This HDF5 does not work with the system's libraries." >&2
  exit 1
fi
mkdir -p "$root/include"
cp "$conda"/include/H5*.h "$conda/include/hdf5.h" "$root/include"
