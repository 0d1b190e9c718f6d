#!/usr/bin/env bash
# Runs the C++ tests against the named versions of conda-forge's HDF5. It needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

for version in "$@"; do
  work=$PWD/build/hdf5-$version
  [[ -d $work/conda ]] ||
    micromamba create --yes --quiet --prefix "$work/conda" --channel conda-forge "hdf5=$version"
  # Only HDF5 is to come from there, and not the other libraries that were installed with it.
  mkdir -p "$work/include"
  cp "$work"/conda/include/{H5*,hdf5*}.h "$work/include"
  cmake -S . -B "$work" -G Ninja -DBATCHMILL_TESTS=ON \
    -DHDF5_C_INCLUDE_DIR="$work/include" -DHDF5_C_LIBRARY="$work/conda/lib/libhdf5.so" \
    -DHDF5_ROOT="$work" -DHDF5_NO_FIND_PACKAGE_CONFIG_FILE=ON
  cmake --build "$work" --target batchmill_tests
  ldd "$work/tests/cpp/batchmill_tests" | grep "$work/conda/lib/libhdf5"
  "$work/tests/cpp/batchmill_tests" --gtest_brief=1
done
