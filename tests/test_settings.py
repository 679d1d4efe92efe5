from dataclasses import asdict, dataclass

import pytest

from scenemem.cli import recipes
from scenemem.config import override, restore


@dataclass(frozen=True)
class Extra:
    width: int = 4
    depth: int = 2


@dataclass(frozen=True)
class Net:
    size: int = 1
    extra_part: Extra | None = None


@dataclass(frozen=True)
class Job:
    """A job."""

    rate: float = 0.5
    net: Net = Net(extra_part=Extra(8))


PRESETS = {"with": Job(), "without": Job(net=Net())}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("with", Extra(8)),
        ("without", None),
        ("with --net.extra-part off", None),
        ("without --net.extra-part=on", Extra()),
        ("with --net.extra-part.depth 3", Extra(8, 3)),
        ("without --net.extra-part.depth 3", Extra(4, 3)),
    ],
)
def test_an_optional_group_is_switched_and_set_by_flags_and_survives_json(arguments, expected):
    job, _ = recipes.parse("job", PRESETS, [*arguments.split(), "--rate", "2", "--out", "x"], "")
    assert job == Job(2, Net(extra_part=expected))
    assert all(override(preset, asdict(job)) == job for preset in PRESETS.values())


def test_what_a_stored_file_lacks_takes_its_default_and_not_the_presets():
    assert restore(Job(rate=9), {"net": {"size": 3}}) == Job(0.5, Net(3, None))
    assert override(Job(rate=9), {"net": {"size": 3}}) == Job(9, Net(3, Extra(8)))
