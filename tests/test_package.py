import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_and_runs_from_any_folder(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("crossnet", "conf"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    expected = {file.relative_to(source) for file in source.glob("*/**/*") if file.is_file()}
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
    ]
    subprocess.run([*pip, "--target", site, source], check=True)
    assert not [
        file
        for file in expected
        if not (site / "crossnet" / file.as_posix().removeprefix("crossnet/")).exists()
    ]

    code = "import crossnet.conf, crossnet.cli; print(crossnet.conf.__file__); crossnet.cli.main()"
    command = [sys.executable, "-c", code, "model=m13", "--cfg", "job"]
    shown = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    assert shown.startswith(str(site)) and "Reconstruct" in shown


@pytest.mark.parametrize("folder", ["ops", "models", "solvers", "evaluation"])
def test_inner_code_knows_no_framework(folder):
    imported = set()
    for file in (ROOT / "crossnet" / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {getattr(node, "module", None) or alias.name for alias in node.names}
    frameworks = ("hydra", "omegaconf", "pytorch_lightning", "wandb", "crossnet.training", "crossnet.config")
    assert imported & {"torch", "numpy"}
    imported.discard("crossnet.config.binding")  # which checks arguments by their types, without Hydra
    assert not [name for name in imported if name.startswith(frameworks)]
