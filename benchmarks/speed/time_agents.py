"""Stage 2, the wrappers, the recorder and the viewer, on all cores."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from measure import Row, gauged, rate
from torch import Tensor, nn

import scenemem
from scenemem.agents.dqn.config import PRESETS
from scenemem.agents.dqn.network import QNetwork
from scenemem.agents.policy import TimeStep
from scenemem.agents.senses import Percept, Senses
from scenemem.agents.train import train_agent
from scenemem.extras import needs
from scenemem.integrations.sb3 import AsVecEnv
from scenemem.sim.tasks import IDS
from scenemem.sim.wrappers import make_envs
from scenemem.viz.tours import open_tour
from scenemem.viz.viewer import Viewer

with needs("peers"):
    from stable_baselines3 import DQN
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

TASK, UNIT, PEER = IDS["collect"], "steps/s", "Stable-Baselines3's DQN"


class Sensed(gymnasium.vector.VectorWrapper):
    """Our batched simulator, with what our `dqn` senses as its observations."""

    def __init__(self, worlds: int) -> None:
        super().__init__(gymnasium.make_vec(TASK, worlds, autoreset_mode="SameStep"))
        self.senses = Senses.of(make_envs("collect", 1), None)
        self.state = self.senses.initial_state(worlds)
        self.single_observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (3, 32, 32), np.uint8),
            last_action=spaces.Box(0, 5, (1,)),
            motion=spaces.Box(-9, 9, (4,)),
        )

    def reset(self, **options: Any) -> tuple[dict, dict]:
        first = np.ones(self.num_envs, bool)
        return self.sensed(self.env.reset(**options)[0], 0 * first, first), {}

    def step(self, actions: np.ndarray) -> tuple:
        observation, reward, terminated, truncated, _ = self.env.step(actions)
        seen = self.sensed(observation, actions, terminated | truncated)
        return seen, reward, terminated, truncated, {}

    def sensed(self, observation: dict, actions: np.ndarray, first: np.ndarray) -> dict:
        now = TimeStep(observation, first, actions, 0 * actions, first, first, {})
        self.state = self.senses.observe(self.state, now)
        image, _, action, motion, _ = map(np.asarray, self.state.percept)
        return {
            "image": image.transpose(0, 3, 1, 2),
            "last_action": action[:, None],
            "motion": motion,
        }


class SameNetwork(BaseFeaturesExtractor):
    """Our `QNetwork`, up to its last layer, which Stable-Baselines3 adds."""

    def __init__(self, space: spaces.Dict) -> None:
        network = QNetwork(5, (0, 0, 0), 0)
        super().__init__(space, network.head.in_features)
        network.head = nn.Identity()
        self.network = network

    def forward(self, seen: dict[str, Tensor]) -> Tensor:
        image, action = seen["image"].permute(0, 2, 3, 1).contiguous(), seen["last_action"][:, 0]
        return self.network.features(Percept(image, image, action.long(), seen["motion"], action))


def peer(steps: int) -> Row:
    """It has less to do than ours: one-step returns, no double Q and no mirroring."""
    config = PRESETS["dqn"]
    policy = {"features_extractor_class": SameNetwork, "net_arch": [], "normalize_images": False}
    agent = DQN(
        "MultiInputPolicy",
        AsVecEnv(Sensed(config.worlds)),
        buffer_size=config.replay,
        batch_size=config.batch,
        train_freq=1,
        target_update_interval=config.target_every * config.worlds,
        exploration_fraction=config.exploration,
        policy_kwargs=policy,
    )
    return rate(Row(PEER, UNIT), steps, agent.learn(1000).learn, steps)


def agent(name: str, steps: int, folder: Path) -> Row:
    row = Row(name, UNIT, PEER)
    with gauged(row), contextlib.redirect_stderr(io.StringIO()):
        budget = train_agent(
            replace(PRESETS[name], steps=steps, precision="32-true"), folder / name, make_envs
        )
    row.value = budget.steps / budget.seconds
    return row


def wrapper(worlds: int | None, steps: int) -> Row:
    env = gymnasium.make_vec(TASK, worlds) if worlds else gymnasium.make(TASK)
    env = scenemem.SceneMemoryWrapper(env, scenemem.load("smn-maze"))
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(5, size=(steps, worlds) if worlds else steps)

    def play() -> None:
        for action in actions:
            env.step(action)

    name = f"wrapper, {worlds} worlds" if worlds else "wrapper, one environment"
    return rate(Row(name, UNIT), actions.size, play)


def memory_env(steps: int) -> Iterator[Row]:
    """In the memory of a walk. Panoramas are rendered on first visits, so the same play repeats."""
    memory, walk = scenemem.load("smn-maze").new_memory(), gymnasium.make(IDS["point-goal"])
    walk.reset(seed=0)
    for action in np.random.default_rng(0).integers(5, size=300):
        seen = walk.step(action)[0]
        memory.write(seen["image"], seen["pose"])

    def play(envs: gymnasium.vector.VectorEnv, steps: int) -> None:
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).integers(5, size=(steps - 1, envs.num_envs)):
            envs.step(actions)

    exact, envs = (scenemem.MemoryVectorEnv(memory, 32, cache=cache) for cache in (0, 1024))
    name = "MemoryEnv, 32 worlds, rendering every frame"
    play(exact, 2)
    yield rate(Row(name, UNIT), 32 * 10, play, exact, 10)
    for state in ("filling its cache", "cached"):
        yield rate(Row(f"MemoryEnv, 32 worlds, {state}", UNIT, name), 32 * steps, play, envs, steps)


def viewer(frames: int) -> Row:
    """While the agent plays at its highest speed."""
    with contextlib.redirect_stdout(io.StringIO()):
        page = Viewer(*open_tour("collector", None))
        page.speed = 60
        page.play()

        def play() -> None:
            while len(page.watcher) < frames:
                page.tick()

        row = rate(Row("viewer's server, with no browser", "frames/s"), frames, play)
        page.server.stop()
    return row


def rows(folder: Path) -> Iterator[Row]:
    torch.manual_seed(0)
    for worlds, steps in ((None, 600), (32, 300), (256, 40)):
        yield wrapper(worlds, steps)
    record = lambda: scenemem.record(gymnasium.make(TASK), folder / "a.h5", 10_000)  # noqa: E731
    yield rate(Row("record", "frames/s"), 10_000, record)
    yield from memory_env(200)
    yield viewer(200)
    yield peer(30_000)
    yield agent("dqn", 30_000, folder)
    yield agent("smn-dqn-ent", 12_000, folder)
