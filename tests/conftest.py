import os
from pathlib import Path

import pytest
from hypothesis import settings

import scenemem
from scenemem.cli.main import main
from scenemem.data.streams import Split, stream
from scenemem.models import weights
from scenemem.models.config import PRESETS

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def model():
    return scenemem.load("smn-maze")


@pytest.fixture(scope="session")
def scene():
    return next(stream("maze-local", Split.TEST, 1, views=24))


@pytest.fixture(scope="session")
def fresh(scene):
    """An untrained preset, told where `scene` lies, as training would."""

    def fresh(name):
        model = weights.build(PRESETS[name]).eval()
        model.calibrate(scene)
        return model

    return fresh


@pytest.fixture(scope="session")
def samples():
    if "SCENEMEM_SAMPLES" not in os.environ:
        pytest.skip("SCENEMEM_SAMPLES does not name a folder of other programs' files")
    return Path(os.environ["SCENEMEM_SAMPLES"])


@pytest.fixture
def run(capsys):
    """Run a command, and give its standard output."""

    def run(*arguments):
        main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return run


@pytest.fixture
def refused(run, capsys):
    """Run a command that must fail with one line, and give that line."""

    def refused(*arguments):
        with pytest.raises(SystemExit) as stop:
            run(*arguments)
        out, error = capsys.readouterr()
        assert stop.value.code not in (0, None)
        assert out == ""
        assert error.count("\n") == 1
        return error

    return refused


def pytest_collection_modifyitems(items):
    """Long tests run once the kernels are compiled, and never last, with the other core idle."""
    long = [item for item in items if item.get_closest_marker("long")]
    items[:] = [item for item in items if item not in long]
    items[len(items) // 3 : len(items) // 3] = long


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=1, help="times to kill each command that writes")
