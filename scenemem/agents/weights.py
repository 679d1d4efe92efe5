"""An agent's file, tied to the scene model that it was trained on."""

from pathlib import Path
from typing import Any, NamedTuple

import torch

from scenemem import files, tensor_files
from scenemem.agents.network import QNetwork
from scenemem.models import weights as model_weights
from scenemem.models.base import SceneModel

MODEL = "model.safetensors"
"""The copy of the scene model in an agent's folder."""


class Agent(NamedTuple):
    network: QNetwork
    model: SceneModel


def save(agent: Agent, folder: Path, **notes: Any) -> None:
    model_weights.save(agent.model, folder / MODEL)
    tensor_files.write(
        folder / tensor_files.WEIGHTS,
        "agent",
        agent.network.state_dict(),
        code_shape=agent.network.code_shape,
        model=tensor_files.digest(agent.model.state_dict()),
        **notes,
    )


def load(
    weights: files.PathLike, model: files.PathLike | None = None, device: str | torch.device = "cpu"
) -> Agent:
    """`model` is needed only when the agent's file was taken out of its folder."""
    path = tensor_files.find_weights(weights)
    tensors, header = tensor_files.read(path, "agent")
    if model is None and not path.with_name(MODEL).exists():
        raise ValueError(f"{path}: its scene model, {MODEL}, is not beside it; pass --model")
    scene_model = model_weights.load(model or path.with_name(MODEL), device)
    if tensor_files.digest(scene_model.state_dict()) != header["model"]:
        raise ValueError(
            f"{path}: this agent was trained on another scene model than {model or MODEL}"
        )
    network = QNetwork(tuple(header["code_shape"]))
    network.load_state_dict(tensors)
    return Agent(network.to(scene_model.device).eval().requires_grad_(False), scene_model)
