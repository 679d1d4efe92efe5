"""Build, store and load scene models."""

import dataclasses
from typing import Any

import torch

from scenemem import files
from scenemem.config import override
from scenemem.files import tensor_files
from scenemem.models.base import SceneModel
from scenemem.models.config import PRESETS, ModelConfig
from scenemem.models.gqn import Gqn, NearestGqn
from scenemem.models.smn import RaySmn
from scenemem.models.smn_attention import AttentionSmn
from scenemem.models.strgqn import StrGqn

_KINDS: dict[str, type[SceneModel]] = {
    "smn": RaySmn,
    "smn-attention": AttentionSmn,
    "strgqn": StrGqn,
    "gqn": Gqn,
    "gqn-nearest": NearestGqn,
}


def register_model(kind: str, model: type[SceneModel]) -> None:
    """Let `ModelConfig(kind)` build your own class, which takes that config as its argument.

    Weights files hold only the name, so call this before loading one too.
    """
    if not (isinstance(model, type) and issubclass(model, SceneModel)):
        raise ValueError(f"expected a subclass of SceneModel, got {model!r}")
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


def build(config: ModelConfig, seed: int = 0) -> SceneModel:
    """A new model. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return class_of(config)(config).to(memory_format=torch.channels_last)


def save(model: SceneModel, path: files.PathLike, **notes: Any) -> None:
    config = dataclasses.asdict(model.config)
    tensor_files.write(path, "model", model.state_dict(), config=config, **notes)


def load(weights: files.PathLike, device: str | torch.device = "cpu") -> SceneModel:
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
    return model.to(device).eval().requires_grad_(False)


def find_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"torch cannot use the device {name!r} here") from error
