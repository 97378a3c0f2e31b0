"""Import this before PyG, or before PyKEEN, which imports PyG where it is installed.

PyG 2.8 calls `torch.jit.script` on two helpers of its pooling layers, and torch 2.16 has no such function.
No benchmark uses those layers.
"""

import torch

vars(torch.jit).setdefault("script", lambda code: code)
