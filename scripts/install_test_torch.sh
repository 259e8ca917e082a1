#!/usr/bin/env bash
# Makes the environment in which the tests run torch programs. It stands for a user's: it has no tileport,
# and tileport's own has no torch. Usage: install_test_torch.sh FOLDER PYTHON
set -euo pipefail
folder=$1
if command -v micromamba >/dev/null; then
  # A build for the CPU alone: a download of 0.2 GB, where PyPI's brings gigabytes of CUDA.
  micromamba create -q -y -p "$folder" -c conda-forge python=3.12 'pytorch=2.13=cpu_generic*' numpy pip
else
  "$2" -m venv --clear "$folder"
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check 'torch==2.13.*' numpy
fi
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore \
  --constraint <(grep -E '^(cuda-tile|pytest)==' constraints.txt) cuda-tile pytest
touch "$folder/ready"
