"""SAC-X on a small sparse task whose answer is known: walk to a vault, and then turn its wheel.

python examples/sac_x_vault.py
"""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from lightning import Trainer

import scenemem
from scenemem.agents.policy import Policy, RandomPolicy
from scenemem.agents.sac_x.auxiliaries import AUXILIARIES
from scenemem.agents.sac_x.config import SacXConfig
from scenemem.agents.sac_x.module import SacXModule
from scenemem.integrations.environments import make_envs

WALK, TURN, LAMP = 3, 7, 10
"""The other nine actions do nothing."""
LENGTH, PERIOD = 6, 8
CONFIG = SacXConfig(
    auxiliaries=("move", "turn", "novelty"),
    reads=False,
    period=PERIOD,
    discount=0.9,
    auxiliary_discount=0.8,
    horizon=4,
    batch=64,
    worlds=16,
    target_every=20,
    exploration=0.25,
    learning_rate=1e-3,
    replay=20_000,
)


class Vault(gymnasium.Env):
    """Six steps lead to the vault, where six turns open it; the time is 16 steps. The lamp, which
    is of no use, shows a new colour at each of its first six presses."""

    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (64, 64, 3), np.uint8), pose=spaces.Box(-9, 9, (3,))
    )
    action_space = spaces.Discrete(12)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.time = self.walked = self.turned = self.wound = self.lit = 0
        return self.seen(), {}

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        self.time += 1
        self.wound += action == TURN and self.walked == LENGTH
        self.walked += action == WALK and self.walked < LENGTH
        self.turned += action == TURN
        self.lit += action == LAMP and self.lit < LENGTH
        opened = bool(self.wound == LENGTH)
        return self.seen(), float(opened), opened, self.time == 2 * PERIOD, {}

    def seen(self) -> dict[str, np.ndarray]:
        image = np.zeros((64, 64, 3), np.uint8)
        image[:8] = 255
        image[16:32, : 10 * self.walked] = image[32:48, : 10 * self.wound] = 255
        image[56:] = 128 * np.array([self.lit & 1, self.lit >> 1 & 1, self.lit >> 2]) + 30
        return {"image": image, "pose": np.float32([0.5 * self.walked, 0, 0.5 * self.turned])}


def train(config: SacXConfig, updates: int = 600) -> SacXModule:
    model = scenemem.load("smn-maze") if config.needs_model else None
    module = SacXModule(config, make_envs(Vault, config.worlds), model)
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    Trainer(max_steps=updates, enable_model_summary=False, **quiet).fit(module)
    return module


def earnings(module: SacXModule, player: Policy) -> dict[str, float]:
    """The sum of each reward in the first episode, as a mean over the worlds."""
    senses, play = module.policy.senses, scenemem.Play(module.envs, player)
    paying = {name: AUXILIARIES[name]() for name in module.policy.intentions[1:]}
    after = senses.observe(senses.initial_state(module.envs.num_envs), play.now)
    sums, going = dict.fromkeys(module.policy.intentions, 0.0), ~play.now.ended
    for _ in range(2 * PERIOD):
        now = play.step()
        before, after = after, senses.observe(after, now)
        paid = {name: reward(before, after, now.first) for name, reward in paying.items()}
        if "entropy" in paid:
            paid["entropy"] = after.gain  # In nats, as its scale would follow the player.
        for name, rewards in (paid | {"task": now.reward}).items():
            sums[name] += float(np.mean(rewards * going))
        going &= ~now.ended
    return sums


def show_earnings(modules: list[SacXModule]) -> None:
    names = modules[0].policy.intentions
    print(f"Rewards in an episode, a mean over seeds: {', '.join(names)}")
    for name in (*names, "random"):
        players = [
            each.policy.pursuing(name) if name in names else RandomPolicy(Vault.action_space)
            for each in modules
        ]
        sums = [list(each.values()) for each in map(earnings, modules, players, strict=True)]
        print(f"  {name:8}", np.mean(sums, 0))


def compare_schedulers(seeds: range) -> None:
    for scheduler in ("learned", "uniform", "none"):
        modules = [train(replace(CONFIG, scheduler=scheduler, seed=seed)) for seed in seeds]
        opened = [earnings(module, module.policy)["task"] for module in modules]
        print(f"Scheduler {scheduler}: the task's intention opens the vault, by seed: {opened}")
        if scheduler == "learned":
            show_earnings(modules)
            chances = np.mean([module.scheduler.chances() for module in modules], 0)
            print("The scheduler's chances for each of them:")
            for name, row in zip((*CONFIG.intentions, "start"), chances, strict=True):
                print(f"  after {name:8}", row)


def lower_entropy(seed: int) -> None:
    """This reward depends on what the memory holds, so here the agent reads it."""
    show_earnings([train(replace(CONFIG, auxiliaries=("entropy",), reads=True, seed=seed))])


if __name__ == "__main__":
    np.set_printoptions(precision=2, suppress=True)
    compare_schedulers(range(3))
    lower_entropy(0)
