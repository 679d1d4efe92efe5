"""Routes through a plan that keep clear of its walls and furniture."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float, Int
from scipy.sparse import csgraph, csr_array

from scenemem.sim.rooms.plan import Passage, Plan, Room

CLEARANCE = 0.3
"""Metres between a route and anything solid."""


class Route(NamedTuple):
    corners: Complex[np.ndarray, " corner"]
    spaces: list[Room | Passage]
    """What each leg runs through."""

    @property
    def marks(self) -> Float[np.ndarray, " corner"]:
        """The distance walked at each corner."""
        return np.append(0, np.cumsum(abs(np.diff(self.corners))))

    def legs(self, walked: np.ndarray) -> Int[np.ndarray, " view"]:
        return np.clip(np.searchsorted(self.marks, walked) - 1, 0, len(self.spaces) - 1)

    def points(self, walked: np.ndarray) -> Float[np.ndarray, "view 3"]:
        """On the floor, after each of these distances."""
        places = np.interp(walked, self.marks, self.corners)
        numbers = {space: number for number, space in enumerate(dict.fromkeys(self.spaces))}
        within = np.array([numbers[space] for space in self.spaces])[self.legs(walked)]
        heights = np.empty(len(walked))
        for space, number in numbers.items():
            heights[within == number] = space.ground(places[within == number])
        return np.stack([places.real, places.imag, heights], axis=-1)


class _Roadmap:
    """Places to stand, and the straight legs between them."""

    def __init__(self, rng: np.random.Generator, plan: Plan) -> None:
        self.places: list[complex] = []
        self.rooms: list[int] = []
        """The room of each place; -1 in a doorway."""
        self.legs: dict[tuple[int, int], Room | Passage] = {}
        for number, room in enumerate(plan.rooms):
            self._add_room(rng, room, number)
        for passage in plan.passages:
            first, last = (self.places.index(place) for place in passage.doorsteps)
            chain = [first, len(self.places), len(self.places) + 1, last]
            self.places += passage.ends
            self.rooms += [-1, -1]
            spaces = passage.rooms[0], passage, passage.rooms[1]
            self.legs.update(zip(itertools.pairwise(chain), spaces, strict=True))
        self.legs |= {(b, a): space for (a, b), space in self.legs.items()}

    def graph(self) -> csr_array:
        a, b = np.array(list(self.legs), np.int32).T
        places = np.array(self.places)
        return csr_array((abs(places[a] - places[b]), (a, b)), (len(places),) * 2)

    def _add_room(self, rng: np.random.Generator, room: Room, number: int) -> None:
        places = room.scatter(rng, 80)
        free = room.inset(places) > CLEARANCE
        for obstacle in room.obstacles:
            free &= obstacle.distance(places) > CLEARANCE
        places = places[free]
        by_walls = places[16:][np.argsort(room.inset(places[16:]))[:4]]
        places = np.concatenate([room.doorsteps, places[:16], by_walls])
        a, b = np.triu_indices(len(places), 1)
        clear = _are_clear(room, places[a], places[b])
        pairs = np.stack([a[clear], b[clear]], axis=1) + len(self.places)
        self.legs.update(dict.fromkeys(map(tuple, pairs.tolist()), room))
        self.places += places.tolist()
        self.rooms += [number] * len(places)


def _are_clear(room: Room, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each leg misses every obstacle, grown by the clearance."""
    if not room.obstacles:
        return np.ones(len(starts), bool)
    centre, heading, half_width, half_depth = np.array(room.obstacles).T[..., None]
    middle, half = ((starts + ends) / 2 - centre) / heading, (ends - starts) / 2 / heading
    wide, deep = half_width.real + CLEARANCE, half_depth.real + CLEARANCE
    apart = (
        (abs(middle.real) > wide + abs(half.real))
        | (abs(middle.imag) > deep + abs(half.imag))
        | (abs((middle * half.conj()).imag) > wide * abs(half.imag) + deep * abs(half.real))
    )
    return apart.all(axis=0)


def wander(rng: np.random.Generator, plan: Plan, length: float, stay: float) -> Route:
    """At least `length` metres from goal to goal. `stay` is the chance of one in the same room."""
    roadmap = _Roadmap(rng, plan)
    graph, rooms = roadmap.graph(), np.array(roadmap.rooms)
    distances, before = csgraph.dijkstra(graph, return_predecessors=True)
    reachable = np.isfinite(distances[np.isfinite(distances).sum(axis=1).argmax()]) & (rooms >= 0)
    path, walked = [int(rng.choice(np.flatnonzero(reachable)))], 0.0
    while walked <= length:
        here = path[-1]
        goals = reachable & (distances[here] > 0)
        wanted = goals & ((rooms == rooms[here]) == (rng.random() < stay))
        goals = np.flatnonzero(wanted if wanted.any() else goals)
        nearness = 1 / (3 + distances[here, goals]) ** 2
        goal = rng.choice(goals, p=nearness / nearness.sum())
        walked += distances[here, goal]
        while path[-1] != goal:
            path.append(int(before[goal, path[-1]]))
    spaces = [roadmap.legs[leg] for leg in itertools.pairwise(path)]
    return Route(np.array(roadmap.places)[path], spaces)
