"""What the Lightning module and the policy of every family have in common."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Protocol

from gymnasium.vector import VectorEnv
from lightning.pytorch import LightningModule
from torch import nn

from scenemem.agents.policy import Policy
from scenemem.agents.senses import Senses


class LearnedPolicy(Policy[Any], Protocol):
    """A file holds the settings of its senses, its `sizes` and its network's weights."""

    @property
    def senses(self) -> Senses: ...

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
    policy: LearnedPolicy

    def __init__(self, envs: VectorEnv, folder: Path | None) -> None:
        super().__init__()
        self.envs, self.folder = envs, folder

    def train_dataloader(self) -> Iterator[int]:
        return count()
