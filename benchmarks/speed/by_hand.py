"""The baseline: the smoke test that a kernel's owner would write, with no part of hipclaim.

It is copied beside a layers.json. DEVICE and REFERENCE_DEVICE are PyTorch's names.
"""

import json
import os
from math import prod, sqrt
from pathlib import Path
from typing import Any

import pytest
import torch
from torch.nn.functional import conv2d
from torch.nn.grad import conv2d_input, conv2d_weight

LAYERS = json.loads(Path(__file__).with_name("layers.json").read_text())
DEVICE, REFERENCE_DEVICE = os.environ["DEVICE"], os.environ["REFERENCE_DEVICE"]
TOLERANCES = {torch.float32: 1e-3, torch.float16: 1e-2, torch.bfloat16: 5e-2}
INPUTS = {"forward": ("x", "w"), "data": ("w", "y"), "weights": ("x", "y")}

torch.backends.cudnn.allow_tf32 = False


def convolve(direction: str, layer: dict[str, Any], a: torch.Tensor, b: torch.Tensor) -> Any:
    geometry = {"stride": layer["stride"], "padding": layer["pad"]}
    if direction == "forward":
        return conv2d(a, b, **geometry)
    if direction == "data":
        return conv2d_input(layer["x"], a, b, **geometry)
    return conv2d_weight(a, layer["w"], b, **geometry)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("direction", INPUTS)
def test_convolution(direction: str, layer: dict[str, Any], dtype: torch.dtype) -> None:
    torch.manual_seed(0)
    inputs = [torch.randn(layer[name], dtype=dtype, device=DEVICE) for name in INPUTS[direction]]
    got = convolve(direction, layer, *inputs)
    wanted = convolve(direction, layer, *(each.to(REFERENCE_DEVICE).double() for each in inputs))
    terms = prod(layer["y"]) * prod(layer["w"][1:]) / got.numel()
    rtol = TOLERANCES[dtype]
    got = got.to(REFERENCE_DEVICE).double()
    torch.testing.assert_close(got, wanted, rtol=rtol, atol=rtol * sqrt(terms))
