"""Saying where training runs, and why not on the GPU."""

import os
import re
import subprocess
from functools import cache

import torch

LEAST_DRIVER = {"11": 450, "12": 525, "13": 580}  # by CUDA's major version
BUILDS = "https://pytorch.org/get-started/locally/"


def device_name(device: torch.device) -> str:
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)


def unused_card() -> str | None:
    """Where torch finds no GPU: what to do about an NVIDIA card that is there, and was not hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (card := _card()):
        return None
    name, _, driver = card.rpartition(", ")
    if (cuda := torch.version.cuda) is None:
        why = f"torch {torch.__version__} is built without CUDA; install a CUDA build from {BUILDS}"
    elif int(driver.partition(".")[0]) < (least := LEAST_DRIVER.get(cuda.partition(".")[0], 0)):
        why = (
            f"torch's CUDA {cuda} needs driver {least} or later, and this is {driver}; "
            f"update the driver, or install a build for an older CUDA from {BUILDS}"
        )
    else:
        why = f"torch's CUDA {cuda} cannot reach it; check CUDA_VISIBLE_DEVICES, or update driver {driver}"
    return f"{name} is not used: {why}"


@cache
def _card() -> str:
    """The first card's name and driver, as in `NVIDIA GeForce RTX 4070, 551.23`."""
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except OSError, subprocess.SubprocessError:
        return ""
    match = re.match(r".+, \d+[.\d]*", listed)
    return match[0] if match else ""
