#!/usr/bin/env bash
# Installs the compiler and libraries that batchmill builds with, or the Debian packages named.
set -euo pipefail

packages=("$@")
if ((${#packages[@]} == 0)); then
  mapfile -t packages <"$(dirname "$0")/libraries.txt"
  packages+=(ca-certificates ccache g++ git make python3-dev python3-venv)
fi

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. Install your system's equivalents of these, if they are not"
  echo "there yet: ${packages[*]}"
  exit 0
fi

# Older systems have no libblosc2, and batchmill builds without it.
if (($# == 0)) && apt-cache show libblosc2-dev >/dev/null 2>&1; then
  packages+=(libblosc2-dev)
fi

missing=()
for package in "${packages[@]}"; do
  if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
    missing+=("$package")
  fi
done
((${#missing[@]} > 0)) || exit 0

echo "Installing ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
