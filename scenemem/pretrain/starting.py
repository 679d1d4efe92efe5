"""Start from trained weights: carry them over, freeze parts, and recall what they trained on."""

from collections.abc import Sequence
from dataclasses import replace

from scenemem import files
from scenemem.config import optional_groups
from scenemem.files import tensor_files
from scenemem.models import weights
from scenemem.models.config import ModelConfig
from scenemem.models.model import MemoryModel
from scenemem.runs.config import CONFIG, read_record


def built_as(start: ModelConfig, config: ModelConfig) -> ModelConfig:
    """`config`, with the form of routing and tower that the starting weights have.

    Weights trained in the paper's form are then fine-tuned by the same command as any others.
    """
    if config.kind != start.kind:
        return config
    routing = replace(config.routing, aim=start.routing.aim, pose_input=start.routing.pose_input)
    return replace(config, routing=routing, tower_kind=start.tower_kind)


def carried_over(start: MemoryModel, config: ModelConfig, seed: int) -> MemoryModel:
    """A model of `config` with the weights of `start`.

    An optional part, such as recall, is added untrained or left out as `config` says.
    """
    model = weights.build(config, seed)
    state, own = start.state_dict(), model.state_dict()
    for part in optional_groups(config):
        if any(getattr(each, part, None) is None for each in (config, start.config)):
            state = {name: each for name, each in state.items() if not _within(name, part)}
            state |= {name: each for name, each in own.items() if _within(name, part)}
    if config.image_size != start.config.image_size and "mean_image" in own:
        state["mean_image"] = own["mean_image"]
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise ValueError(
            f"{start.source or 'the model'}: these weights are of another kind or size than this "
            f"run's {config.kind}; train with their preset, or their config.json as the recipe"
        ) from error
    return model


def train_only(model: MemoryModel, parts: Sequence[str]) -> None:
    """Freeze all but the named submodules."""
    names = [name for name, _ in model.named_parameters()]
    for part in parts:
        if not any(_within(name, part) for name in names):
            known = ", ".join(dict.fromkeys(name.partition(".")[0] for name in names))
            raise ValueError(f"this model has no part {part!r} to train; it has {known}")
    for name, weight in model.named_parameters():
        weight.requires_grad_(any(_within(name, part) for part in parts))


def trained_on(model: MemoryModel) -> list[str]:
    """Fingerprints of the data that a loaded model's file says it was trained on."""
    path = files.as_path(model.source or "")
    if not path.is_file():
        return []
    header, record = tensor_files.read_header(path), path.with_name(CONFIG)
    if "trained_on" not in header and path.name == tensor_files.WEIGHTS and record.is_file():
        return [read_record(record)[1].get("data", "")]  # Where scenemem 0.1 noted it.
    return header.get("trained_on", [])


def _within(name: str, part: str) -> bool:
    return f"{name}.".startswith(f"{part.rstrip('.')}.")
