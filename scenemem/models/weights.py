"""Build, store and load scene models."""

import dataclasses
from typing import Any

import torch

from scenemem import files
from scenemem.config import override
from scenemem.files import tensor_files
from scenemem.memory import storage
from scenemem.memory.isolation import isolated
from scenemem.models.config import PRESETS, ModelConfig
from scenemem.models.gqn import Gqn, NearestGqn
from scenemem.models.model import MemoryModel
from scenemem.models.smn import RaySmn
from scenemem.models.smn_any import AnySmn
from scenemem.models.smn_attention import AttentionSmn
from scenemem.models.strgqn import StrGqn
from scenemem.remember import Memory

_KINDS: dict[str, type[MemoryModel]] = {
    "smn": RaySmn,
    "smn-any": AnySmn,
    "smn-attention": AttentionSmn,
    "strgqn": StrGqn,
    "gqn": Gqn,
    "gqn-nearest": NearestGqn,
}


def register_model(kind: str, model: type[MemoryModel]) -> None:
    """Let `ModelConfig(kind)` build your own class, which takes that config as its argument.

    Weights files hold only the name, so call this before loading one too.
    """
    if not (isinstance(model, type) and issubclass(model, MemoryModel)):
        raise ValueError(f"expected a subclass of SceneModel or MemoryModel, got {model!r}")
    if kind in PRESETS:
        raise ValueError(f"{kind} is one of scenemem's own models; choose another name")
    _KINDS[kind] = model


def class_of(config: ModelConfig) -> Any:
    if config.kind not in _KINDS:
        raise ValueError(
            f"no kind of model is called {config.kind!r}; choose from {', '.join(_KINDS)}, "
            "or call scenemem.register_model first"
        )
    return _KINDS[config.kind]


def build(config: ModelConfig, seed: int = 0) -> MemoryModel:
    """A new model. The caller's random state is left as it was."""
    with isolated(torch.device("cpu")), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return class_of(config)(config).to(memory_format=torch.channels_last)


def save(model: MemoryModel, path: files.PathLike, **notes: Any) -> None:
    config = dataclasses.asdict(model.config)
    tensor_files.write(path, "model", model.state_dict(), config=config, **notes)


def load(weights: files.PathLike, device: str | torch.device = "cpu") -> MemoryModel:
    """A frozen model, from a run's folder, a weights file or a shipped name such as "smn-maze".

    `device="auto"` takes a CUDA GPU when there is one.
    """
    device = find_device(device)
    path = tensor_files.find_weights(weights)
    tensors, header = tensor_files.read(path, "model")
    try:
        model = build(override(ModelConfig(), header["config"]))
        model.load_state_dict(tensors)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    except (KeyError, RuntimeError) as error:
        raise ValueError(f"{path}: its weights and its settings do not fit together") from error
    model.source = path.stem if path in tensor_files.shipped().values() else str(path.resolve())
    with isolated(device):
        return model.to(device).eval().requires_grad_(False)


def load_memory(path: files.PathLike, model: MemoryModel | files.PathLike | None = None) -> Memory:
    """A saved memory. Its file names its model; give `model` when those weights have moved."""
    if model is not None:
        return Memory.load(model if isinstance(model, MemoryModel) else load(model), path)
    candidates, header = storage.candidates(path), tensor_files.read_header(path, "memory")
    for candidate in map(load, candidates):
        if candidate.is_identified_by(header["model"]):
            return Memory.load(candidate, path)
    named = (
        f", which were at {header['weights']!r} from its folder" if header.get("weights") else ""
    )
    raise ValueError(f"{path}: give the weights that wrote this memory{named}")


def find_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"torch cannot use the device {name!r} here") from error
