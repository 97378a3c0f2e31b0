"""scripts/setup.sh, with stand-ins for other Pythons and for pip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
# This Python, saying that it is another. Its `venv` copies it, and its `pip` installs nothing.
PYTHON = """#!{real}
import os, platform, shutil, sys
sys.version_info, sys.platform = {version}, {system!r}
platform.machine, platform.python_version = lambda: "x86_64", lambda: "%d.%d.%d" % sys.version_info
if sys.argv[1] == "-c":
    exec(sys.argv[2])
elif sys.argv[2] == "venv":
    os.makedirs(".venv/bin")
    os.makedirs(".venv/lib/python/site-packages/pip")
    open(".venv/pyvenv.cfg", "w")
    shutil.copy(sys.argv[0], ".venv/bin/python")
elif sys.argv[3] == "install":
    sys.exit(int(os.environ["PIP_STATUS"]))
"""


@pytest.fixture
def python(here):
    def make(minor, system="linux"):
        path = here / f"python3.{minor}"
        path.write_text(PYTHON.format(real=sys.executable, version=(3, minor, 0), system=system))
        path.chmod(0o755)
        return str(path)

    return make


@pytest.fixture
def setup(here):
    shutil.copytree(ROOT / "scripts", here / "scripts")
    shutil.copy(ROOT / "pyproject.toml", here)

    def run(python, pip=0):
        environment = os.environ | {"PYTHON": python, "PIP_STATUS": str(pip)}
        return subprocess.run(["scripts/setup.sh"], env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("minor", "system", "advice"),
    [(10, "linux", "PYTHON="), (13, "linux", "3.14 or later"), (14, "darwin", "Intel")],
)
def test_an_unfit_python_gets_one_line_and_leaves_nothing(setup, python, minor, system, advice):
    result = setup(python(minor, system))
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and advice in result.stderr
    assert not Path(".venv").exists()


def test_a_failed_install_leaves_nothing_and_a_later_failure_spares_the_first(setup, python):
    assert setup(python(14), pip=1).returncode == 1 and not Path(".venv").exists()
    assert setup(python(15)).returncode == 0
    assert setup(python(10), pip=1).returncode == 0  # it is installed
    Path("scripts/constraints.txt").write_text("")
    assert setup(python(15), pip=1).returncode == 1 and Path(".venv/bin/python").exists()


def test_a_broken_environment_is_made_again(setup, python):
    subprocess.run([python(10), "-m", "venv"], check=True)
    assert setup(python(14)).returncode == 0
    Path(".venv/bin/python").unlink()
    assert setup(python(14)).returncode == 0
    assert Path(".venv/bin/python").read_text() == Path(python(14)).read_text()


@pytest.mark.parametrize("mine", ["notes.txt", "lib/python/site-packages/mine.py"])
@pytest.mark.parametrize("minor", [13, 14])
def test_the_users_environment_is_never_deleted(setup, python, mine, minor):
    subprocess.run([python(minor), "-m", "venv"], check=True)
    Path(".venv", mine).touch()
    result = setup(python(14), pip=1)
    assert result.returncode == 1 and Path(".venv", mine).exists()
    assert ("move it away" in result.stderr) == (minor == 13)


def test_a_mac_may_take_the_last_torch_for_macos_13():
    lines = (ROOT / "scripts/constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line.startswith("torch")]
    for system, allowed in (("darwin", True), ("linux", False), ("win32", False)):
        (pin,) = (each for each in pins if each.marker.evaluate({"sys_platform": system}))
        assert "2.16.0" in pin.specifier and ("2.11.0" in pin.specifier) == allowed
