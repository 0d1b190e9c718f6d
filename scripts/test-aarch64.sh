#!/usr/bin/env bash
# Cross-compiles the core for aarch64, and runs the C++ tests under QEMU. It needs Debian.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/aarch64
root=$work/root
scripts/install-system.sh g++-aarch64-linux-gnu mmdebstrap qemu-user

# Debian's libraries for Arm are only unpacked, since some cannot be installed beside the host's.
if [[ ! -e $root/ready ]]; then
  rm -rf "$root"
  mkdir -p "$root"
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    --include="libstdc++6,$(paste --serial --delimiters=, scripts/libraries.txt)" \
    "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$root"
  # An absolute link would lead to the host's file.
  find "$root" -type l -lname '/*' | while read -r link; do
    ln --symbolic --force --no-dereference "$root$(readlink "$link")" "$link"
  done
  touch "$root/ready"
fi

libraries=$root/usr/lib/aarch64-linux-gnu
hdf5=$libraries/hdf5/serial
cmake -S . -B "$work" -G Ninja --log-level=WARNING -DBATCHMILL_TESTS=ON \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$root" \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY -DHDF5_ROOT="$hdf5" \
  -DHDF5_NO_FIND_PACKAGE_CONFIG_FILE=ON -DHDF5_C_COMPILER_EXECUTABLE=OFF
cmake --build "$work" --target batchmill_tests
# QEMU 7 itself aborts when a forked child starts threads.
qemu-aarch64 -L "$root" "$work/tests/cpp/batchmill_tests" --gtest_brief=1 \
  --gtest_filter=-Engine.AForkedChildFinishesARunningEpoch
