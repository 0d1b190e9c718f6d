#!/usr/bin/env bash
# Installs batchmill in each way that users do, outside the checkout, and runs the main job.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export TMPDIR=$work CCACHE_BASEDIR=$work

python "$root/tests/packages/write_files.py"

install() { "$1/bin/python" -m pip install --quiet "${@:2}"; }
main_job() {
  "$1/bin/python" "$root/tests/packages/main_job.py"
  "$1/bin/batchmill" inspect cells.h5ad >/dev/null
}

echo "== the wheel, with the oldest NumPy and then the newest"
python -m venv wheel
install wheel "$root"/dist/*.whl "numpy==1.24.*"
test "$(wheel/bin/python -m pip freeze | wc --lines)" = 2
main_job wheel
install wheel --upgrade numpy h5py
main_job wheel
for library in hdf5 jpeg spng webp zimg; do
  ldd wheel/lib/*/site-packages/batchmill/_core*.so | grep "lib$library.*batchmill\.libs"
  compgen -G "wheel/lib/*/site-packages/batchmill-*/licenses/bundled/*$library*" >/dev/null
done
for imports in "h5py, batchmill" "batchmill, h5py"; do
  wheel/bin/python -c "import $imports
assert batchmill.open('latest.h5')[:]['x'].tolist() == h5py.File('latest.h5')['x'][:].tolist()
assert batchmill.attributes('latest.h5', 'x') == {'unit': 'm'}"
done

echo "== the sdist, on the newest Python"
micromamba create --yes --quiet --prefix "$work/newest" --channel conda-forge python=3.14 pip
newest/bin/python -m venv sdist
install sdist "$root"/dist/*.tar.gz
main_job sdist

echo "== a git URL"
python -m venv git
install git "git+file://$root"
main_job git

echo "== find_package(batchmill)"
cmake --install "$root/build/wheel" --component Unspecified --prefix prefix >/dev/null
cmake -S "$root/examples/cpp" -B example -DCMAKE_PREFIX_PATH="$work/prefix" \
  -DHDF5_ROOT="$root/build/wheel-hdf5" -DOPENSSL_ROOT_DIR="$root/build/wheel-hdf5" >/dev/null
cmake --build example >/dev/null
example/load_batches cells.h5ad X | grep '600 rows in 3 batches'
example/load_batches cells.zarr X | grep '600 rows in 3 batches'
example/load_batches photos image 16 | grep '3 rows in 1 batches'

echo "== a missing library"
(cmake -S "$root" -B missing -DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON 2>&1 || true) |
  grep 'sudo apt-get install libhdf5-dev'
