"""What each of an actor-critic's cores remembers, and what it forgets."""

import pytest
import torch

from scenemem.agents.actor_critic.cores import neural_map
from scenemem.agents.actor_critic.cores.core import Steps
from scenemem.agents.actor_critic.cores.foresight import Foresight, Search
from scenemem.agents.actor_critic.cores.history import extend
from scenemem.agents.actor_critic.network import CORES
from scenemem.agents.perception import WIDTH


def random_steps(time, worlds):
    torch.manual_seed(0)
    features, position, yaw, goal = torch.randn(time, worlds, WIDTH + 5).split([WIDTH, 2, 1, 2], -1)
    place = torch.cat([6 * position, yaw.cos(), yaw.sin()], -1)
    return Steps(features, place, goal, torch.zeros(time, worlds), torch.zeros(time, worlds).bool())


def part(steps, index):
    return Steps._make(each[index] for each in steps)


@pytest.mark.parametrize("name", sorted(CORES.keys() - {"none"}))
def test_a_sequence_equals_its_steps_and_a_new_episode_forgets(name):
    steps, core = random_steps(9, 3), CORES[name](2)
    steps.first[4, 1], steps.reward[6, 2] = True, 1
    whole, state = core(steps, core.initial_state(3)), core.initial_state(3)
    for time in range(9):
        *one, state = core(part(steps, slice(time, time + 1)), state)
        torch.testing.assert_close([each[0] for each in one], [each[time] for each in whole[:2]])
    torch.testing.assert_close(tuple(state), tuple(whole.state))
    fresh = core(part(steps, slice(4, None)), core.initial_state(3))
    for later, alone in zip(whole[:2], fresh[:2], strict=True):
        torch.testing.assert_close(later[4:, 1], alone[:, 1])
        assert not torch.allclose(later[4:, 0], alone[:, 0], atol=1e-3)


def test_a_window_shows_only_the_latest_steps_since_a_restart():
    restart = torch.tensor([[False, False], [False, True], [False, False]])
    history = extend(torch.zeros(2, 3, 1), torch.tensor([7, 1]), torch.ones(3, 2, 1), restart)
    assert history.counts.T.tolist() == [[8, 9, 10], [2, 1, 2]]
    assert (~history.hidden).int().transpose(0, 1).tolist() == [
        [[0, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 0], [0, 0, 0, 1, 1, 1]],
        [[0, 0, 1, 1, 0, 0], [0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 1, 1]],
    ]


def test_the_neural_map_writes_where_the_agent_is_and_shows_it_from_elsewhere():
    steps, core = random_steps(1, 1), neural_map.NeuralMap()
    steps.place[:] = torch.tensor([3.0 * neural_map.CELL, 0, 1, 0])
    grid = core(steps, core.initial_state(1)).state[0][0]
    (written,) = grid.any(1).nonzero()
    # From the origin, facing +y, that cell is three to the right.
    around = neural_map.cells_around(torch.tensor([0.0, 0, 0, 1]))
    assert ((around == written).nonzero() - neural_map.SIDE // 2).tolist() == [[0, -3]]


@torch.no_grad()
def test_hindsight_is_attention_over_the_states_since_the_last_goal():
    steps, core = random_steps(8, 1), Foresight(2)
    steps.reward[3] = 1
    for_actor, for_critic, state = core(steps, core.initial_state(1))
    search = Search(*state)
    states = search.states[0, -5:]
    query, key, value = (
        f(states).view(5, 4, -1).transpose(0, 1) for f in (core.query, core.key, core.value)
    )
    weights = (query[:, -1:] @ key.mT / 5**0.5).softmax(-1)
    torch.testing.assert_close(for_critic[-1, 0], states[-1] + (weights @ value).flatten())
    assert torch.equal(search.subgoal()[0], states[weights.mean(0).argmax()])
    foresight = core.generator(torch.cat([states[0], steps.goal[3, 0]]))
    torch.testing.assert_close(for_actor[-1, 0], states[-1] + core.foresee(foresight))
