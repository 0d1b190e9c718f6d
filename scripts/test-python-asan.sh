#!/usr/bin/env bash
# Runs the Python tests of files, damage and threads on a module that GCC built with ASan:
# scripts/test-python-asan.sh BUILD_FOLDER [PYTEST_ARGUMENT...]
set -euo pipefail
build=$(realpath "$1")
cd "$(dirname "$0")/../tests/python"

# Python is not built with ASan, so its runtime has to be loaded first. libstdc++ comes with it, or
# ASan would not find the function that throws exceptions.
preload="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"

# Python leaves objects behind when it exits, and its own allocator would hide overruns.
LD_PRELOAD=$preload ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
  PYTHONPATH=$build/python python -m pytest -q --capture=sys \
  -m "not measures_memory" -k "not command" "${@:2}" \
  check \
  chunked/test_damage.py \
  collate/test_decode_image.py \
  collate/test_resize.py \
  containers/test_hdf5_storage.py \
  containers/test_variable_length.py \
  containers/test_zarr_damage.py \
  engine/test_errors.py \
  engine/test_file_objects.py \
  engine/test_single_rows.py \
  formats/arrays/test_numpy.py \
  formats/arrays/test_token_files.py \
  formats/cells/test_matrix_market.py \
  formats/tables/test_table_layouts.py
