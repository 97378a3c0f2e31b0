#!/usr/bin/env bash
# Installs crossnet and runs its tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh dev
# One thread for each of pytest's workers, since threads that compete for a core slow each other tenfold.
export PATH=$PWD/.venv/bin:$PATH OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1
python -m compileall -q crossnet  # many tests start a process, which may not be allowed to save bytecode
exec pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
