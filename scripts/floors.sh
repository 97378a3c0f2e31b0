#!/usr/bin/env bash
# Installs the lowest version that pyproject.toml allows of each dependency but torch into a scratch
# environment, and runs a demo of each kind there. Arguments are tests to run too. Needs Python 3.11.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir source
cp -R "$root"/{crossnet,conf,docs,scripts,tests,pyproject.toml,README.md} source
sed -n '/^dependencies/,/^]/s/^ *"\([^"]*\)".*/\1/p' source/pyproject.toml | sed '/^torch/d; s/>=/==/' > floors.txt
"${PYTHON:-python3}" -m venv venv
export PATH=$scratch/venv/bin:$PATH WANDB_MODE=offline
pip install --quiet --no-compile -c "$root/scripts/constraints.txt" -r floors.txt -e source ${1:+pytest scikit-learn}
for demo in demo demo_triples demo_bipartite; do
  crossnet dataset=$demo trainer.max_steps=10 hydra.run.dir=runs/$demo
done
crossnet predict run=runs/demo graph=papers top=3 out=links.parquet
crossnet report runs=runs
if [ $# -gt 0 ]; then cd source && pytest -q "$@"; fi
