#!/usr/bin/env bash
# Installs the tools that the benchmarks compare with, apart from batchmill's own environment.
set -euo pipefail
peers=${BATCHMILL_PEERS:-$(dirname "$0")/../build/peers}

if [[ ! -x $peers/bin/python ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "The peers need Python 3.12, which this script gets through micromamba. Install that." >&2
    exit 1
  fi
  # The torch that pip would choose brings several GB of CUDA, which no benchmark uses.
  micromamba create --yes --quiet --prefix "$peers" --channel conda-forge \
    python=3.12 pip pytorch-cpu torchvision
fi
# SPDL decodes with it.
[[ -x $peers/bin/ffmpeg ]] ||
  micromamba install --yes --quiet --prefix "$peers" --channel conda-forge ffmpeg
"$peers/bin/python" -m pip install --quiet anndata annbatch cell-load datasets h5py scDataset zarrs \
  spdl timm webdataset
