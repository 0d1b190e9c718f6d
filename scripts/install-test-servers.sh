#!/usr/bin/env bash
# Installs the servers that the tests of remote files start on loopback: nginx from Debian and
# SeaweedFS from conda-forge. Both go under build/test-servers, and a second run does nothing.
set -euo pipefail

servers="$(cd "$(dirname "$0")/.." && pwd)/build/test-servers"
mkdir -p "$servers"

# The package is unpacked and not installed, so no service is set up or started, and no root needed.
if ! "$servers/nginx/usr/sbin/nginx" -v 2>/dev/null; then
  download="$(mktemp -d)"
  trap 'rm -rf "$download"' EXIT
  (cd "$download" && { apt-get download -qq nginx || { apt-get update -qq && apt-get download -qq nginx; }; }) || {
    echo "cannot download nginx; run 'apt-get update' first" >&2
    exit 1
  }
  dpkg-deb --extract "$download"/nginx_*.deb "$servers/nginx"
  "$servers/nginx/usr/sbin/nginx" -v
fi

if [[ ! -x "$servers/seaweedfs/bin/weed" ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "SeaweedFS is installed with micromamba, which is not on the PATH" >&2
    exit 1
  fi
  rm -rf "$servers/seaweedfs"
  micromamba create --yes --quiet --prefix "$servers/seaweedfs" \
    --override-channels --channel conda-forge seaweedfs
fi
