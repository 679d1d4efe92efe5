"""What the Lightning module and the policy of every family have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Protocol

import torch
from gymnasium.vector import VectorEnv
from lightning.pytorch import LightningModule
from torch import nn

from scenemem.agents.config import FIRST_TRAINING_SEED, AgentConfig
from scenemem.agents.play import Play
from scenemem.agents.policy import Policy, RandomPolicy
from scenemem.agents.senses import Percept, Senses
from scenemem.models.model import MemoryModel


class LearnedPolicy(Policy[Any], Protocol):
    """A file holds the settings of its senses, its `sizes` and its network's weights."""

    @property
    def senses(self) -> Senses | None:
        """None if it takes no images."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def sizes(self) -> dict[str, Any]: ...


class AgentModule(LightningModule):
    """Made from `(config, envs, model, folder)`. It plays as it learns, so it needs no data.

    The scene model is in the policy's senses, and so in neither the optimiser nor checkpoints.
    """

    policy_class: ClassVar[Callable[..., LearnedPolicy]]
    """Takes the senses, and the sizes by name."""
    busy_threads: ClassVar[int] = 1
    """How many threads compute at once, and so share the cores."""
    log_every = 50
    """Lightning's batches between logs."""
    policy: LearnedPolicy

    def __init__(self, envs: VectorEnv, folder: Path | None) -> None:
        super().__init__()
        self.envs, self.folder = envs, folder

    def train_dataloader(self) -> Iterator[int]:
        return count()


def make_senses(
    config: AgentConfig, envs: VectorEnv, model: MemoryModel | None, continuous: bool = False
) -> tuple[Senses, Percept]:
    """The senses that `config` asks for, and a percept, whose shapes size a network."""
    if config.needs_model and model is None:
        raise ValueError("reading a memory, or curiosity about its entropy, needs a model")
    model = model if config.needs_model else None
    senses = Senses.of(envs, model, continuous, reads=config.reads, fade=config.fade)
    first = Play(envs, RandomPolicy(envs.single_action_space)).now
    return senses, senses.observe(senses.initial_state(envs.num_envs), first).percept


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For a network's first weights. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def training_seed(seed: int, played: int, worlds: int) -> int:
    """The first world's, once `played` environment steps are done. No two runs share a world."""
    return FIRST_TRAINING_SEED + (seed << 40 | played) * worlds
