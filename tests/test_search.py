"""The search, on models small enough to solve exactly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from scenemem.agents.mmn.search import Nodes, rounds, search

TREES = 40


class Games:
    """A game for each tree: so many moves, each with its own reward. States number the nodes."""

    def __init__(self, actions, depth, seed=0):
        rng, self.actions = np.random.default_rng(seed), actions
        inner = sum(actions**level for level in range(depth))
        self.rewards = -rng.integers(1, 9, (TREES, 1 + inner * actions)).astype(np.float32)
        self.ended = np.arange(self.rewards.shape[1]) >= inner
        self.exact = np.zeros_like(self.rewards)
        for state in reversed(range(inner)):
            self.exact[:, state] = self.worth(state).max(1)
        self.values = np.zeros_like(self.exact)
        self.logits = np.zeros((*self.exact.shape, actions), np.float32)
        self.calls = []

    def worth(self, state):
        children = state * self.actions + 1 + np.arange(self.actions)
        return self.rewards[:, children] + self.exact[:, children]

    def nodes(self, trees, states):
        at = trees, states
        return Nodes(states, self.rewards[at], self.ended[states], self.values[at], self.logits[at])

    def step(self, trees, states, actions):
        assert not self.ended[states].any()
        self.calls.append(len(trees))
        return self.nodes(trees, states * self.actions + 1 + actions)

    def search(self, simulations, trees=slice(None)):
        trees = np.arange(TREES)[trees]
        roots = self.nodes(trees, np.zeros(len(trees), np.int64))
        return search(roots, lambda which, *rest: self.step(trees[which], *rest), simulations)


@given(st.integers(1, 20), st.integers(1, 300))
def test_rounds_try_every_action_and_then_fewer_within_the_budget(actions, simulations):
    widths = rounds(actions, simulations)
    assert widths[0] == actions
    assert widths == sorted(widths, reverse=True)
    assert simulations - actions < sum(widths) <= max(simulations, actions)


def test_exact_values_give_exact_returns_and_the_papers_improved_policy():
    games = Games(actions=6, depth=3)
    games.values = np.where(games.ended, np.float32(99), games.exact)  # An end is worth nothing.
    games.logits[:] = np.random.default_rng(1).uniform(-1, 1, games.logits.shape)
    found = games.search(6)
    np.testing.assert_equal(found.values, games.exact[:, 0])
    improved = softmax(games.logits[:, 0] + 5.1 * games.worth(0), 1)
    np.testing.assert_allclose(found.policies, improved, atol=1e-5)


def test_with_no_knowledge_a_long_search_finds_the_best_moves_that_a_short_one_misses():
    games = Games(actions=3, depth=3)
    games.values[:] = games.ended * 99
    short, long = games.search(3), games.search(300)
    regrets = [games.exact[:, 0] - games.worth(0)[range(TREES), f.actions] for f in (short, long)]
    assert regrets[0].mean() > 0.4
    assert regrets[1].mean() < 0.1
    assert np.median(np.abs(long.values - games.exact[:, 0])) < 0.3


def test_a_round_is_one_call_and_trees_do_not_touch_each_other():
    games = Games(actions=6, depth=3)
    games.values = games.exact + np.random.default_rng(2).random(games.exact.shape, np.float32)
    together = games.search(11)
    assert games.calls == [6 * TREES, 3 * TREES, 2 * TREES]
    for whole, alone in zip(together, games.search(11, slice(7, 8)), strict=True):
        assert whole[7] == pytest.approx(alone[0])
