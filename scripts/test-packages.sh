#!/usr/bin/env bash
# Installs batchmill in each way that users do, outside the checkout, and runs the main job.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export TMPDIR=$work CCACHE_BASEDIR=$work

python -m venv environment
pip() { environment/bin/python -m pip --quiet "$@"; }
pip install h5py

main_job='
with h5py.File("a.h5", "w") as file:
    file.create_dataset("x", data=numpy.arange(6000).reshape(600, 10), compression="gzip")
with h5py.File("a.h5") as file:
    batches = list(batchmill.Loader(batchmill.open("a.h5"), 256, shuffle=True))
    assert len(batches) == 3
    assert all((batch["x"] == file["x"][...][batch.rows]).all() for batch in batches)
'
for package in "$root"/dist/*.whl "$root"/dist/*.tar.gz "git+file://$root"; do
  echo "== $package"
  pip install "$package"
  for imports in "h5py, batchmill" "batchmill, h5py"; do
    environment/bin/python -c "import numpy, $imports $main_job"
  done
  environment/bin/batchmill inspect a.h5 >/dev/null
  if [[ $package == *.whl ]]; then
    ldd environment/lib/*/site-packages/batchmill/_core*.so | grep 'libhdf5.*batchmill\.libs'
    environment/bin/python -c '
import batchmill, h5py
with h5py.File("latest.h5", "w", libver="latest") as file:
    file.create_dataset("x", data=[1, 2], compression="gzip").attrs["unit"] = "m"
assert batchmill.open("latest.h5")[:]["x"].tolist() == [1, 2]
assert batchmill.attributes("latest.h5", "x") == {"unit": "m"}
'
  fi
  pip uninstall --yes batchmill
done

echo "== find_package(batchmill)"
cmake --install "$root/build/wheel" --component Unspecified --prefix prefix >/dev/null
cmake -S "$root/examples/cpp" -B example -DCMAKE_PREFIX_PATH="$work/prefix" \
  -DHDF5_ROOT="$root/build/wheel-hdf5" -DOPENSSL_ROOT_DIR="$root/build/wheel-hdf5" >/dev/null
cmake --build example >/dev/null
example/load_batches a.h5 x | grep '600 rows in 3 batches'

echo "== a missing library"
(cmake -S "$root" -B missing -DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON 2>&1 || true) |
  grep 'sudo apt-get install libhdf5-dev'
