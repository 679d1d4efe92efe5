"""Write tiny files of every stored format: python tests/stored/make.py tests/stored/NAME

Run it into a new folder whenever a format's version changes. Never change an existing folder.
"""

import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import scenemem
from scenemem.agents import weights as agent_weights
from scenemem.agents.dqn.policy import DqnPolicy
from scenemem.agents.off_policy.replay import Replay, Step
from scenemem.agents.off_policy.replay_files import ReplayFiles
from scenemem.agents.play import Play
from scenemem.agents.senses import Senses
from scenemem.data.store import write_dataset
from scenemem.data.streams import Split, stream
from scenemem.frames import Frames
from scenemem.models.config import ModelConfig, RayConfig, UNetConfig
from scenemem.pretrain.config import TrainConfig
from scenemem.pretrain.train import train
from scenemem.runs.budget import Budget
from scenemem.sim.wrappers import make_envs

Path(sys.argv[1]).mkdir()
os.chdir(sys.argv[1])
scenes = [
    Frames(scene.images[:, ::4, ::4], scene.poses)
    for scene in stream("rfc", Split.TEST, 2, views=4)
]
write_dataset("dataset.h5", scenes)

net = UNetConfig((8, 8), (1, 1))
sizes = ModelConfig(channels=12, encoder=net, direct=net, ray=RayConfig(net, field_channels=4))
config = TrainConfig(data="dataset.h5", steps=40, checkpoint_seconds=1e-6, threads=1, model=sizes)
end_batch = Budget.on_train_batch_end


def copy_at_half_time(budget, *arguments):
    end_batch(budget, *arguments)
    if budget.steps == 20:
        shutil.copytree("finished", "run", ignore=shutil.ignore_patterns("logs", ".lock"))


with patch.object(Budget, "on_train_batch_end", copy_at_half_time):
    train(config, "finished")
Path("finished/weights.safetensors").rename("model.safetensors")
shutil.rmtree("finished")

memory = scenemem.load("model.safetensors").new_memory()
memory.write(scenes[0].images[0], scenes[0].poses[0])
memory.save("memory.safetensors")

envs = make_envs("collect", 1)
policy = DqnPolicy(Senses.of(envs, None), code_shape=(0, 0, 0), goal_size=0)
play = Play(envs, policy)
replay = Replay(8, play.state.percept, discount=0.9)
for action in range(2):
    before, now = play.state.percept, play.step(np.array([action]))
    outcome = now.last_action, now.reward, now.terminated, now.first
    replay.add(Step(before, *map(torch.tensor, outcome)))
ReplayFiles(replay, Path("replay")).save()
network = policy.network.requires_grad_(False)
for parameter in network.parameters():
    parameter.copy_((20 * parameter).round() / 20)  # Few distinct values compress well.
agent_weights.save(agent_weights.Agent(policy, "dqn", "collect"), Path("agent"))

with torch.no_grad():
    q_values = network(replay.sample(1, 1, torch.Generator()).state)
np.savez_compressed(
    "expected.npz",
    images=scenes[1].images,
    poses=scenes[1].poses,
    entropy=memory.entropy(),
    renders=memory.render(scenes[0].poses),
    q_values=q_values,
)
