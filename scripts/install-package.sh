#!/usr/bin/env bash
# Builds the package and the command in the folder given, and installs both with this Python's pip.
# It shows the build's steps, and all of the output only after a failure.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
mkdir -p "$build"

python -m pip install --verbose --no-build-isolation . -C build-dir="$build" \
  -C build.targets="core_stub;batchmill_cli" -C cmake.define.BATCHMILL_TESTS=ON 2>&1 |
  tee "$build/install.log" |
  sed --unbuffered --quiet --regexp-extended \
    -e 's|^ *(\[[0-9]+/[0-9]+\]) Building .*/unity_(.*)_cxx.*|\1 Compiled \2|p' \
    -e 's|^ *(\[[0-9]+/[0-9]+\] Linking .*)|\1|p' ||
  { cat "$build/install.log" >&2 && exit 1; }
