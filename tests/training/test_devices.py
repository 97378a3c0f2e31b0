"""The device is said and recorded, and a card that torch cannot use gets a hint."""

import json
import os
import sys

import pytest
import torch

from crossnet.training import devices

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its nvidia-smi is a shell script")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def pretend(smi, cuda):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{smi}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
        devices._card.cache_clear()

    yield pretend
    devices._card.cache_clear()


@pytest.mark.parametrize(
    ("cuda", "driver", "why"),
    [
        (None, "581.29", "built without CUDA; install a CUDA build"),
        ("13.0", "550.54.14", "needs driver 580 or later, and this is 550.54.14; update"),
        ("12.6", "550.54.14", "cannot reach it"),
    ],
)
def test_an_unused_card_gets_one_line(command, here, quick_words, machine, cuda, driver, why):
    machine(f"echo 'NVIDIA GeForce RTX 4070, {driver}'", cuda)
    words = [*quick_words, "dataset.people=100", "model=m13"]
    lines = command(*words, "trainer.accelerator=auto", "hydra.run.dir=run").err.splitlines()
    (hint,) = (line for line in lines if "RTX 4070 is not used" in line)
    assert why in hint and "Training on cpu" in lines
    assert json.loads((here / "run/run.json").read_text())["device"] == "cpu"
    assert why in command(*words, "trainer.accelerator=cuda").err
    assert "RTX" not in command(*words, "trainer.accelerator=cpu").err


def test_no_hint_without_a_card_or_for_a_hidden_one(machine, monkeypatch):
    machine("echo 'No devices were found'; exit 6", None)
    assert devices.unused_card() is None
    machine("echo 'NVIDIA T4, 535.1'", None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.unused_card() is None


def test_a_gpu_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "NVIDIA T4")
    assert devices.device_name(torch.device("cuda", 1)) == "cuda:1 (NVIDIA T4)"
