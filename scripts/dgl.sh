#!/usr/bin/env bash
# Installs DGL for the Python named in the argument, by default `python`. Its last wheels are marked for
# Python 3.12, but it reaches its library through ctypes, and so runs on later ones.
set -euo pipefail
python=${1:-python}
packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
"$python" -m pip install --quiet --upgrade --no-deps --only-binary :all: --python-version 3.12 \
  --target "$packages" --group "$(dirname "$0")/../pyproject.toml:dgl"
"$python" -m pip install --quiet networkx
