import pytest
import torch

from scenemem.agents.dqn.config import DqnConfig
from scenemem.agents.dqn.module import DqnModule
from scenemem.agents.off_policy.replay import Replay, Step
from scenemem.agents.off_policy.replay_files import ReplayFiles
from scenemem.agents.senses import Percept
from scenemem.sim.wrappers import make_envs


def numbered(number):
    return Percept(*(torch.tensor([number]) for _ in Percept._fields))


def sampled(rows, capacity=100):
    """Every distinct transition, as start: (reward, discount, later)."""
    replay = Replay(capacity, numbered(0), discount=0.5)
    for number, (reward, terminated, final) in enumerate(rows):
        replay.add(
            Step(numbered(number), *(torch.tensor([x]) for x in (0, reward, terminated, final)))
        )
    batch = replay.sample(500, 3, torch.Generator().manual_seed(0))
    parts = batch.state.image, batch.reward, batch.discount, batch.later.image
    return {
        start: tuple(rest) for start, *rest in zip(*(part.tolist() for part in parts), strict=True)
    }


@pytest.mark.parametrize("terminated", [False, True])
def test_a_time_limit_bootstraps_a_termination_does_not_and_no_reset_is_sampled(terminated):
    # State 2 ends the first episode. The step from it is the reset, with a reward to catch leaks.
    rows = [(1, False, False), (2, terminated, False), (99, False, True), *[(4, False, False)] * 4]
    alive = not terminated
    assert sampled(rows) == {0: (2, 0.25 * alive, 2), 1: (2, 0.5 * alive, 2), 3: (7, 0.125, 6)}


def test_transitions_never_span_the_seam_of_the_ring():
    transitions = sampled([(0, False, False)] * 23, capacity=8)
    assert {start: later for start, (_, _, later) in transitions.items()} == {
        n: n + 3 for n in range(15, 20)
    }


@pytest.mark.parametrize(("task", "gb"), [("collect", 3), ("point-goal", 3), ("object-goal", 3.5)])
def test_400k_transitions_fit_in_a_laptop(model, task, gb):
    replay = DqnModule(DqnConfig(replay=400_000), make_envs(task, 32), model).replay
    assert 2e9 < sum(column.nbytes for column in replay.columns.values()) < gb * 1e9


def test_a_kill_between_two_saves_leaves_the_earlier_one_whole(tmp_path):
    replay = Replay(40, numbered(0), discount=0.5)
    files = ReplayFiles(replay, tmp_path)
    for number in range(1, 126):
        replay.add(Step(numbered(number), *(torch.tensor([x]) for x in (0, 0, False, False))))
        if number % 25 == 0:
            files.save()
    assert len(list(tmp_path.iterdir())) <= 8
    for added, oldest in ((100, 60), (125, 90)):
        restored = Replay(40, numbered(0), discount=0.5)
        ReplayFiles(restored, tmp_path).load(added)
        assert (restored.oldest, restored.added) == (oldest, added)
        rows = torch.arange(oldest, added) % 40
        assert restored.columns["image"][rows, 0].tolist() == list(range(oldest + 1, added + 1))
        assert restored.columns["final"][rows, 0].tolist() == [False] * (len(rows) - 1) + [True]
