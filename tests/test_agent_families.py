"""A learner that is not ours needs its own settings, policy and module, and a line in the list."""

import json
from dataclasses import dataclass

import numpy as np
import torch

from scenemem.agents import families
from scenemem.agents.config import AgentConfig
from scenemem.agents.module import AgentModule
from scenemem.agents.senses import Senses


@dataclass(frozen=True, kw_only=True)
class HabitConfig(AgentConfig):
    favourite: int = 0


class HabitPolicy:
    def __init__(self, senses):
        self.senses, self.sizes = senses, {}
        self.network = torch.nn.ParameterDict({"logits": torch.zeros(senses.actions)})

    def initial_state(self, worlds):
        return worlds

    def observe(self, state, now):
        return state

    def act(self, state, rng):
        return np.full(state, self.network["logits"].argmax().item())


class HabitModule(AgentModule):
    policy_class = HabitPolicy

    def __init__(self, config, envs, model, folder):
        super().__init__(envs, folder)
        self.policy, self.favourite = HabitPolicy(Senses.of(envs, model)), config.favourite
        self.network = self.policy.network

    def training_step(self, _):
        return -self.network["logits"][self.favourite]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def test_a_new_family_is_trained_stored_and_scored_by_the_commands(monkeypatch, tmp_path, run):
    presets = {"habit": HabitConfig(reads=False, bonus="none", worlds=1)}
    family = families.Family(presets, f"{__name__}:HabitModule")
    monkeypatch.setitem(families.FAMILIES, "habit", family)
    run("train-agent", "habit", "--favourite", 1, "--steps", 2, "--out", tmp_path)
    scores = run("evaluate-agent", tmp_path, "--episodes", 1, "--epsilon", 0, "--json")
    assert json.loads(scores)["coverage"] < 0.01  # It turns on the spot, in one of 150 tiles.
