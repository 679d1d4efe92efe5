"""An agent's file, tied to the scene model that it was trained on."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from scenemem import files
from scenemem.agents.config import MAZE_MODEL
from scenemem.agents.families import module_class
from scenemem.agents.module import LearnedPolicy
from scenemem.agents.senses import Senses
from scenemem.files import tensor_files
from scenemem.models import weights as model_weights
from scenemem.models.model import MemoryModel

MODEL = "model.safetensors"
"""The copy of the scene model in an agent's folder."""


class Agent(NamedTuple):
    policy: LearnedPolicy
    family: str
    task: str
    """Or the name of its environment, which loading never imports."""
    options: Mapping[str, Any] = {}
    view: Sequence[Any] = ()
    """In an environment that is not one of our tasks, its `image`, `pose` and `resize`."""

    @property
    def senses(self) -> Senses:
        if self.policy.senses is None:
            raise ValueError(f"this agent takes no images, so it plays only {self.task}")
        return self.policy.senses


def save(agent: Agent, folder: Path, **notes: Any) -> None:
    """An agent that reads no memory needs no scene model once it is trained."""
    policy, senses, model = agent.policy, None, None
    if policy.senses is not None:
        senses = {name: value for name, value in vars(policy.senses).items() if name != "model"}
        model = policy.senses.model if policy.senses.reads else None
    if model is not None:
        model_weights.save(model, folder / MODEL)
    tensor_files.write(
        folder / tensor_files.WEIGHTS,
        "agent",
        policy.network.state_dict(),
        family=agent.family,
        task=agent.task,
        options=agent.options,
        view=agent.view,
        sizes=policy.sizes,
        senses=senses,
        model=model and model.identity(),
        **notes,
    )


def load(
    weights: files.PathLike, model: files.PathLike | None = None, device: str | torch.device = "cpu"
) -> Agent:
    """`model` is needed only when the scene model is neither beside the agent nor shipped."""
    path, device = tensor_files.find_weights(weights), model_weights.find_device(device)
    tensors, header = tensor_files.read(path, "agent")
    scene_model = None
    if header.get("model") is not None:
        scene_model = _find_model(path, header["model"], model).to(device)
    elif model is not None:
        raise ValueError(f"{path}: this agent reads no memory, so it takes no --model")
    policy_class = module_class(header.get("family", "")).policy_class
    try:
        senses = header["senses"] and Senses(scene_model, **header["senses"])
        policy = policy_class(senses, **header["sizes"])
        policy.network.load_state_dict(tensors)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path}: its weights and its settings do not fit together") from error
    policy.network.to(device).eval().requires_grad_(False)
    return Agent(
        policy, header["family"], header["task"], header.get("options", {}), header.get("view", ())
    )


def _find_model(agent: Path, identity: str, given: files.PathLike | None) -> MemoryModel:
    beside = [path for path in [agent.with_name(MODEL)] if path.exists()]
    shipped = sorted(tensor_files.shipped("model"), key=lambda name: name != MAZE_MODEL)
    candidates: list[files.PathLike] = [given] if given else [*beside, *shipped]
    for model in map(model_weights.load, candidates):
        if model.is_identified_by(identity):
            return model
    if given:
        raise ValueError(f"{agent}: this agent was trained on another scene model than {given}")
    raise ValueError(f"{agent}: its scene model is not beside it as {MODEL}; pass --model")
