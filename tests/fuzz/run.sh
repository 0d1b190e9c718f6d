#!/bin/bash
# Builds the fuzz targets and gives each a short, seeded run: tests/fuzz/run.sh [TARGET...]
# RUNS and SEED make it longer or different. An input that fails is left in build/fuzz/.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$here/../../build/fuzz
compiler=${FUZZ_CXX:-clang++-16}

if ! command -v "$compiler" > /dev/null; then
  echo "$compiler was not found. Set FUZZ_CXX to another Clang, or run:" >&2
  echo "  sudo apt-get install clang-16 libclang-rt-16-dev" >&2
  exit 1
fi
cmake -S "$here" -B "$build" -G Ninja -DCMAKE_CXX_COMPILER="$compiler" --log-level=WARNING
cmake --build "$build"

rm -rf "$build/inputs"
python3 "$here/seeds.py" "$build/inputs"
if [ $# -eq 0 ]; then
  mapfile -t all < <(ls "$build/inputs")
  set -- "${all[@]}"
fi
for target in "$@"; do
  program=$build/${target}_fuzz
  log=$build/$target.log
  if ! {
    BATCHMILL_FUZZ_MUST_ACCEPT=1 "$program" "$build/inputs/$target"/* &&
      "$program" "$build/inputs/$target" -seed="${SEED:-1}" -runs="${RUNS:-50000}" -max_len=8192 \
        -timeout=20 -rss_limit_mb=2048 -artifact_prefix="$build/$target-"
  } 2> "$log"; then
    tail -n 60 "$log" >&2
    exit 1
  fi
  echo "$target: $(grep DONE "$log")"
done
