"""Keeps a program's global torch settings away from models and their memories."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def isolated(device: torch.device, gradients: bool = False) -> Iterator[None]:
    """Ordinary float32 tensors, made on the host unless asked for elsewhere.

    With `gradients`, the caller's grad mode and autocast stay, since it may be training.
    """
    with ExitStack() as stack:
        recording = gradients and torch.is_grad_enabled()
        if torch.is_inference_mode_enabled():  # Its tensors could never be written to again.
            stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.set_grad_enabled(recording))
        if not gradients and torch.is_autocast_enabled(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        if (dtype := torch.get_default_dtype()) != torch.float32:
            torch.set_default_dtype(torch.float32)
            stack.callback(torch.set_default_dtype, dtype)
        if torch.empty(0).device.type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield
