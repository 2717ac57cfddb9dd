"""The device that pretraining runs on, and random draws on it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

IS_CUDA = torch.cuda.is_available()
DEVICE = "cuda" if IS_CUDA else "cpu"

torch.backends.cuda.matmul.allow_tf32 = True
torch.backends.cuda.enable_cudnn_sdp(False)  # It builds a plan for each sequence length.


def to_device(array: Any) -> Tensor:
    return torch.as_tensor(array, device=DEVICE)


def enable_autocast() -> torch.autocast:
    """Return a context that computes in bfloat16 on a GPU."""
    return torch.autocast(DEVICE, torch.bfloat16, enabled=IS_CUDA)


def draw_uniform(count: int, low: float, high: float) -> Tensor:
    """Return uniform values, shaped `(count, 1)`."""
    return torch.rand(count, 1, device=DEVICE) * (high - low) + low


def draw_bernoulli(count: int, probability: float) -> Tensor:
    """Return zeros and ones, shaped `(count, 1)`."""
    return (torch.rand(count, 1, device=DEVICE) < probability).float()


def capture_graph(function: Callable[[], None]) -> Callable[[], None]:
    """Return `function` as a CUDA graph, without which kernel launches take most of the time.

    Capturing calls `function` twice. Without a GPU it is returned as it is.
    """
    if not IS_CUDA:
        return function
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        function()
        function()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        function()
    return graph.replay
