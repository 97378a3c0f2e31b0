#!/usr/bin/env bash
# Installs crossnet into .venv, with the extras named in the argument. PYTHON chooses the interpreter.
# WITH_UV=1 lets uv fetch the requirements, which is several times faster but follows none of pip's settings.
set -euo pipefail
cd "$(dirname "$0")/.."
extras=${1:+[$1]}
stamp=.venv/installed-${1:-plain}
mark=.venv/made-by-crossnet
inputs=$(cat pyproject.toml scripts/constraints.txt | cksum)$PWD
[ "$(cat "$stamp" 2>/dev/null)" = "$inputs" ] && [ -x .venv/bin/python ] && exit

refuse() {
  echo "setup.sh: $1" >&2
  exit 1
}

# Prints why crossnet cannot run on an interpreter, if it cannot.
fault() {
  "$1" -c '
import platform, sys
if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
    print("is for Intel Macs, for which torch has no build since Python 3.12; "
          "on Apple silicon set PYTHON to an arm64 Python, and otherwise use Linux, as in a container")
elif sys.version_info[:2] < (3, 14):
    print("is Python %s, and crossnet needs 3.14 or later; install one, "
          "and put PYTHON=python3.14 or its like before the command" % platform.python_version())
' 2>/dev/null || echo "does not run; install Python 3.14 or later, and set PYTHON to it"
}

# Whether .venv holds nothing but what `python -m venv` puts there.
bare() {
  [ -f .venv/pyvenv.cfg ] && ! ls -A .venv .venv/lib/*/site-packages 2>/dev/null |
    grep -Evq '^(|.*:|bin|include|lib|lib64|pyvenv\.cfg|\.gitignore|(pip|setuptools)(-.*)?|pkg_resources|_?distutils.*)$'
}

if [ -e .venv ] || [ -L .venv ]; then
  if [ -f $mark ] && ! compgen -G '.venv/installed-*' >/dev/null; then
    rm -rf .venv  # its first install was cut short
  elif [ -n "$(fault .venv/bin/python)" ] || ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    [ -f $mark ] || bare ||
      refuse "$PWD/.venv has no working Python 3.14 or later with pip, and may be yours; move it away"
    rm -rf .venv
  fi
fi

if [ ! -e .venv ]; then
  python=${PYTHON:-python3}
  problem=$(fault "$python")
  [ -z "$problem" ] || refuse "$python $problem"
  trap 'rm -rf .venv' EXIT
  mkdir .venv
  touch $mark
  "$python" -m venv .venv
fi
echo "Installing crossnet$extras into .venv; the first time takes a few minutes." >&2
if [ -n "${WITH_UV:-}" ]; then  # pip then checks what uv installed, and adds whatever is missing
  .venv/bin/python -m pip install --quiet uv &&
    .venv/bin/python -m uv pip install --quiet --no-cache --python .venv/bin/python \
      --constraint scripts/constraints.txt --editable ".$extras" ||
    echo "setup.sh: going on without uv" >&2
fi
.venv/bin/python -m pip install --quiet --prefer-binary --constraint scripts/constraints.txt --editable ".$extras"
[[ $extras != *dev* ]] || .venv/bin/python -m pip install --quiet --no-deps --group ray-launcher
scripts/dgl.sh .venv/bin/python || echo "setup.sh: going on without DGL, which only encoder=sage and gat need" >&2
echo "$inputs" > "$stamp"
trap - EXIT
