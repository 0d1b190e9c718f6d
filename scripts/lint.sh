#!/usr/bin/env bash
# Checks all code. Its argument is a build folder with the Python package.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1

files() { git ls-files --cached --others --exclude-standard "$@"; }

files '*.h' '*.cpp' | xargs clang-format --dry-run --Werror
ruff format --check --quiet .
ruff check --quiet .
# The built package has the extension's stub beside the sources.
mypy "$build/python/batchmill"
# clang-tidy takes each file alone, which also shows that none leans on its neighbours' includes.
cmake --preset dev >/dev/null
# The fuzz targets are in a build of their own, so clang-tidy borrows a neighbour's flags for them.
files '*.cpp' | xargs -P "$(nproc)" -n 4 clang-tidy -p build/dev --quiet
