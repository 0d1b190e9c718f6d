#!/usr/bin/env bash
# Writes an sdist and a self-contained wheel to dist/. It needs micromamba, for HDF5 2.
set -euo pipefail
cd "$(dirname "$0")/.."
work=build/wheel/work
rm -rf dist "$work/plain" "$work/repaired" "$work/unpacked"

hdf5=$PWD/build/wheel-hdf5
# CMake remembers the HDF5 that it found first.
[[ -d $hdf5 ]] || rm -f build/wheel/CMakeCache.txt
scripts/install-hdf5.sh "$hdf5"
# For auditwheel, and so that Python does not load the older libcrypto before it imports the module.
export LD_LIBRARY_PATH=$hdf5/lib

python -m build --no-isolation --sdist --outdir dist .
python -m build --no-isolation --wheel --outdir "$work/plain" -C build-dir=build/wheel \
  -C cmake.define.HDF5_ROOT="$hdf5" -C cmake.define.OPENSSL_ROOT_DIR="$hdf5" .
auditwheel repair --wheel-dir "$work/repaired" "$work"/plain/*.whl
python -m wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl
tree=$(echo "$work"/unpacked/*)
licences=$(echo "$tree"/*.dist-info)/licenses/bundled
mkdir -p "$licences"
cp -r "$hdf5"/licences/* "$licences/"

# The headers that are compiled in, and the Debian package of each other library that was copied in.
packages=(libcli11-dev nlohmann-json3-dev)
for library in "$tree"/batchmill.libs/*; do
  original=$(basename "$library" | sed -E 's/-[0-9a-f]{8}//')
  [[ ! -e $hdf5/lib/$original ]] || continue
  owner=$(dpkg-query --search "*/$original" | head -n 1)
  packages+=("${owner%%:*}")
done
for package in "${packages[@]}"; do
  cp "/usr/share/doc/$package/copyright" "$licences/$package"
done
# Debian's files refer to these for the full texts.
cp -rL /usr/share/common-licenses "$licences/"
python -c '
from importlib.metadata import files
print(next(file for file in files("nanobind") if file.name == "LICENSE").read_text())
' >"$licences/nanobind"

python -m wheel pack --dest-dir dist "$tree"
