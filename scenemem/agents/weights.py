"""An agent's file, tied to the scene model that it was trained on."""

from pathlib import Path
from typing import Any, NamedTuple

import torch

from scenemem import files
from scenemem.agents.network import QNetwork
from scenemem.agents.rollout import Setup
from scenemem.files import tensor_files
from scenemem.models import weights as model_weights

MODEL = "model.safetensors"
"""The copy of the scene model in an agent's folder."""


class Agent(NamedTuple):
    network: QNetwork
    setup: Setup


def save(agent: Agent, folder: Path, **notes: Any) -> None:
    """An agent that reads no memory needs no scene model once it is trained."""
    network, setup = agent
    model = setup.model if setup.reads else None
    if model is not None:
        model_weights.save(model, folder / MODEL)
    tensor_files.write(
        folder / tensor_files.WEIGHTS,
        "agent",
        network.state_dict(),
        sizes=network.sizes,
        task=setup.task,
        fade=setup.fade,
        model=None if model is None else model.digest(),
        **notes,
    )


def load(
    weights: files.PathLike, model: files.PathLike | None = None, device: str | torch.device = "cpu"
) -> Agent:
    """`model` is needed only when the scene model is neither beside the agent nor shipped."""
    path, device = tensor_files.find_weights(weights), model_weights.find_device(device)
    tensors, header = tensor_files.read(path, "agent")
    try:
        network = QNetwork(**header["sizes"])
        network.load_state_dict(tensors)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path}: its weights and its settings do not fit together") from error
    scene_model = None
    if header["model"] is not None:
        scene_model = model_weights.load(_find_model(path, header["model"], model), device)
    setup = Setup(header["task"], scene_model, fade=header["fade"])
    return Agent(network.to(device).eval().requires_grad_(False), setup)


def _find_model(agent: Path, digest: str, given: files.PathLike | None) -> Path:
    candidates = [agent.with_name(MODEL), *tensor_files.shipped().values()]
    for path in [tensor_files.find_weights(given)] if given else filter(Path.exists, candidates):
        if tensor_files.read_header(path).get("checksum") == digest:
            return path
    if given:
        raise ValueError(f"{agent}: this agent was trained on another scene model than {given}")
    raise ValueError(f"{agent}: its scene model is not beside it as {MODEL}; pass --model")
