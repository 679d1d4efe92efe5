"""Gumbel tree search (Danihelka et al., 2022) in many trees at once, with no discount.

The root's actions are tried in rounds, and the worse half is dropped from time to time. Their
subtrees are apart, so a whole round, in all the trees, is one call of the model.
"""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from scenemem.kernels import kernel

_TRUST, _SHARPNESS = 50, 0.1  # The paper's c_visit and c_scale. Returns keep their own units.


class Nodes(NamedTuple):
    """What a model says of some states, and of the steps that led to them."""

    states: Shaped[np.ndarray, "*node ..."]
    rewards: Float[np.ndarray, "*node"]
    ended: Bool[np.ndarray, "*node"]
    values: Float[np.ndarray, "*node"]
    logits: Float[np.ndarray, "*node action"]


type Model = Callable[[Int[np.ndarray, " node"], np.ndarray, Int[np.ndarray, " node"]], Nodes]
"""From the numbers of trees, states and actions to the next states. It must be deterministic."""


class Found(NamedTuple):
    actions: Int[np.ndarray, " tree"]
    values: Float[np.ndarray, " tree"]
    """The mean return of each chosen action."""
    policies: Float[np.ndarray, "tree action"]
    """The root's own policy, improved by the returns."""


class _Trees(NamedTuple):
    """Node 0 is the root, and is nobody's child."""

    nodes: Nodes
    children: Int[np.ndarray, "tree node action"]
    visits: Int[np.ndarray, "tree node action"]
    returns: Float[np.ndarray, "tree node action"]
    """Summed over the visits."""
    parents: Int[np.ndarray, "tree node 2"]
    """A node and an action."""


def rounds(actions: int, simulations: int) -> list[int]:
    """How many of the root's actions each round tries, by sequential halving."""
    phases, width, widths = max(math.ceil(math.log2(actions)), 1), actions, []
    for _ in range(phases):
        widths += [width] * max(simulations // (phases * width), 1)
        width = min(max(math.ceil(width / 2), 2), actions)
    widths += [width] * (simulations // width)
    affordable = sum(spent <= simulations for spent in accumulate(widths))
    return widths[: max(affordable, 1)]


def search(roots: Nodes, model: Model, simulations: int) -> Found:
    """Without the paper's noise, which serves to sample actions: all of them are tried."""
    count, actions = roots.logits.shape
    widths, everyone = rounds(actions, simulations), np.arange(count)
    trees = _plant(roots, 1 + sum(widths))
    ranked, grown = np.tile(np.arange(actions), (count, 1)), 1
    for width in widths:
        ranked = np.ascontiguousarray(ranked[:, :width])
        _descend(trees, ranked, grown)
        parents, moves = trees.parents[:, grown : grown + width].reshape(-1, 2).T
        which = everyone.repeat(width)
        leaves = model(which, trees.nodes.states[which, parents], moves)
        for stored, new in zip(trees.nodes, leaves, strict=True):
            stored[:, grown : grown + width] = new.reshape(count, width, *new.shape[1:])
        logits = _back_up(trees, grown, width)
        order = np.argsort(-np.take_along_axis(logits, ranked, 1), kind="stable")
        ranked, grown = np.take_along_axis(ranked, order, 1), grown + width
    best, policies = (everyone, 0, ranked[:, 0]), np.exp(logits - logits.max(1, keepdims=True))
    values = trees.returns[best] / trees.visits[best]
    return Found(ranked[:, 0], values, policies / policies.sum(1, keepdims=True))


def _plant(roots: Nodes, size: int) -> _Trees:
    count, actions = roots.logits.shape
    nodes = Nodes(*(np.repeat(part[:, None], size, 1) for part in roots))
    children, visits = np.zeros((2, count, size, actions), np.int32)
    returns = np.zeros((count, size, actions), np.float32)
    return _Trees(nodes, children, visits, returns, np.zeros((count, size, 2), np.int64))


@kernel
def _improve(trees: Any, tree: int, node: int, logits: Any) -> None:
    """Fill `logits` with the node's own, raised by each action's mean return.

    An untried action is taken to be worth a mix of the node's value and its tried actions'.
    """
    own, visits = trees.nodes.logits[tree, node], trees.visits[tree, node]
    returns, top = trees.returns[tree, node], own.max()
    tried, mass = 0.0, 1e-30
    for action in range(len(own)):
        if visits[action]:
            prior = math.exp(own[action] - top) + 1e-12
            tried, mass = tried + prior * returns[action] / visits[action], mass + prior
    mixed = (trees.nodes.values[tree, node] + visits.sum() * tried / mass) / (1 + visits.sum())
    weight = (_TRUST + visits.max()) * _SHARPNESS
    for action in range(len(own)):
        worth = returns[action] / visits[action] if visits[action] else mixed
        logits[action] = own[action] + weight * (worth - mixed)


@kernel
def _descend(trees: Any, first_actions: Any, grown: int) -> None:
    """Hang a new leaf below each first action. Where an episode ended, it replaces the old one."""
    count, width = first_actions.shape
    logits = np.empty(trees.visits.shape[2])
    for tree in range(count):
        for slot in range(width):
            node, action = 0, first_actions[tree, slot]
            while _goes_on(trees, tree, node, action):
                node = trees.children[tree, node, action]
                _improve(trees, tree, node, logits)
                action = _most_neglected(logits, trees.visits[tree, node])
            trees.children[tree, node, action] = grown + slot
            trees.parents[tree, grown + slot, 0], trees.parents[tree, grown + slot, 1] = (
                node,
                action,
            )


@kernel
def _goes_on(trees: Any, tree: int, node: int, action: int) -> bool:
    child = trees.children[tree, node, action]
    return child > 0 and not trees.nodes.ended[tree, child]


@kernel
def _most_neglected(logits: Any, visits: Any) -> int:
    """The action whose share of the visits is furthest below its share of the policy."""
    top, mass, best, widest = logits.max(), 0.0, 0, -np.inf
    for action in range(len(logits)):
        mass += math.exp(logits[action] - top)
    for action in range(len(logits)):
        gap = math.exp(logits[action] - top) / mass - visits[action] / (1 + visits.sum())
        if gap > widest:
            best, widest = action, gap
    return best


@kernel
def _back_up(trees: Any, grown: int, width: int) -> Any:
    """Add the new leaves' returns to the way from the root. Gives the roots' improved logits."""
    count, _, actions = trees.visits.shape
    logits = np.empty((count, actions))
    for tree in range(count):
        for leaf in range(grown, grown + width):
            node, earned = (
                leaf,
                0.0 if trees.nodes.ended[tree, leaf] else trees.nodes.values[tree, leaf],
            )
            while node:
                earned += trees.nodes.rewards[tree, node]
                node, action = trees.parents[tree, node, 0], trees.parents[tree, node, 1]
                trees.visits[tree, node, action] += 1
                trees.returns[tree, node, action] += earned
        _improve(trees, tree, 0, logits[tree])
    return logits
