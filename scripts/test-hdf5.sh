#!/usr/bin/env bash
# Runs the C++ tests against the named versions of conda-forge's HDF5. It needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

for version in "$@"; do
  work=$PWD/build/hdf5-$version
  [[ -d $work/conda ]] ||
    micromamba create --yes --quiet --prefix "$work/conda" --channel conda-forge "hdf5=$version"
  # That HDF5 needs its own curl and OpenSSL, so the search for every library starts there.
  cmake -S . -B "$work" -G Ninja -DBATCHMILL_TESTS=ON -DCMAKE_PREFIX_PATH="$work/conda"
  cmake --build "$work" --target batchmill_tests
  ldd "$work/tests/cpp/batchmill_tests" | grep "$work/conda/lib/libhdf5"
  "$work/tests/cpp/batchmill_tests" --gtest_brief=1
done
