"""Everything that writes: killed at random, on a full disk, and in a read-only folder.

`pytest tests/test_faults.py --kills 20` is the thorough form, and takes in the demo.
"""

import ctypes
import multiprocessing
import os
import random
import re
import shlex
import shutil
import sys
import time
from contextlib import chdir, redirect_stderr
from functools import partial
from pathlib import Path

import gymnasium
import pytest
from PIL import Image, ImageSequence

import scenemem
from scenemem import files
from scenemem.cli.main import main
from scenemem.config import read_json
from scenemem.data.store import SceneFile, write_dataset
from scenemem.files import tensor_files
from scenemem.runs import folder

resource = pytest.importorskip("resource")

OFTEN = "--checkpoint-seconds 0.001 --threads 1"
COMMANDS = {
    "generate": "generate rfc --scenes 60 --out out/a.h5 --overwrite",
    "import": "import frames --out out/a.h5 --overwrite",
    "check": "check tiny.h5 --out out/a.png",
    "plot": "plot entropy smn-maze --context 4 --out out/a.png",
    "plot-walk": "plot walk smn-maze --data tiny.h5 --out out/a.gif",
    "train": f"train smn --data rfc --steps 6 --scenes 1 --queries 1 {OFTEN} --out out",
    "train-agent": f"train-agent smn-dqn --steps 48 --worlds 2 --batch 8 {OFTEN} --out out",
    "demo": "demo --model-minutes 0.02 --agent-minutes 0.02 --episodes 1 --out out",
}
RUNS = "train", "train-agent", "demo"
WRITERS = *COMMANDS, "record", "save-memory"

# Children start with everything imported, so that their time goes to the work and its files.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["scenemem.viz.report", "scenemem.viz.plots", "scenemem.agents.train", "torch._dynamo"]
)


def write(name, place, fault, started):
    with chdir(place), Path("error.txt").open("w") as errors, redirect_stderr(errors):
        fault()
        started.set()
        if name in COMMANDS:
            return main(shlex.split(COMMANDS[name]))
        try:
            if name == "record":
                env = gymnasium.make("scenemem/Collect-v0")
                scenemem.record(env, "out/a.h5", 999, policy=lambda _: 3, overwrite=True)
            else:
                memory, (scene,) = scenemem.load("smn-maze").new_memory(), SceneFile("tiny.h5")
                memory.write(scene.images, scene.poses)
                for _ in range(100):
                    memory.save("out/a.safetensors")
        except OSError as error:
            print("scenemem:", error, file=errors)
            sys.exit(1)


def attempt(name, place, fault=int, seconds=240):
    """The exit status and the time taken; it is killed after `seconds`."""
    started = PROCESSES.Event()
    process = PROCESSES.Process(target=write, args=(name, place, fault, started))
    process.start()
    assert started.wait(120)
    start = time.monotonic()
    process.join(seconds)
    process.kill()
    process.join()
    return process.exitcode, time.monotonic() - start


def open_all(out):
    """Read every file to its end, but for hidden ones and the logs. Returns their names."""
    found = {path for path in out.rglob("[!.]*") if path.is_file() and "logs" not in path.parts}
    for path in found:
        match path.suffix:
            case ".h5":
                list(SceneFile(path))
            case ".safetensors":
                tensor_files.read(path, tensor_files.read_header(path)["format"].split("-")[1])
            case ".ckpt":
                folder.AtomicCheckpoints().load_checkpoint(path)
            case ".json":
                read_json(path)
            case ".html":
                assert path.read_text("utf-8").rstrip().endswith("</html>")
            case _:
                with Image.open(path) as picture:
                    assert [frame.load() for frame in ImageSequence.Iterator(picture)]
    return {path for path in found if "replay" not in path.parts}


def result(name, out):
    """What a finished command must give again and again."""
    if name == "train":
        return scenemem.load(out).digest()
    return open_all(out) if name in RUNS else [path.read_bytes() for path in open_all(out)]


@pytest.fixture(params=WRITERS)
def writer(request, tmp_path, scene):
    """A name, its folder after one whole run, that run's time, and its result."""
    if request.param == "demo" and request.config.getoption("kills") < 20:
        pytest.skip("the demo is only in the thorough form")
    write_dataset(tmp_path / "tiny.h5", [scene[:2]])
    (tmp_path / "frames").mkdir()
    Image.fromarray(scene.images[0]).save(tmp_path / "frames" / "a.png")
    (tmp_path / "frames" / "poses.csv").write_text("image,x,y,yaw\n" + "a.png,1,2,0\n" * 600)
    status, seconds = attempt(request.param, tmp_path)
    assert status == 0, (tmp_path / "error.txt").read_text()
    whole = result(request.param, tmp_path / "out")
    if request.param in RUNS:
        shutil.rmtree(tmp_path / "out")
        (tmp_path / "out").mkdir()
    return request.param, tmp_path, seconds, whole


def fill_disk(after):
    resource.setrlimit(resource.RLIMIT_FSIZE, (after, after))


def obey_permissions():
    """Give up every capability, without which even root cannot write a read-only folder."""
    if os.geteuid() == 0:
        version_3 = (ctypes.c_uint32 * 2)(0x20080522, 0)
        assert ctypes.CDLL(None).capset(version_3, (ctypes.c_uint32 * 6)()) == 0


def test_faults_lose_nothing_and_leave_nothing_half_written(writer, request):
    (name, place, seconds, whole), rng = writer, random.Random(0)
    out = place / "out"
    for mode, fault, cause in (
        (0o555, obey_permissions, "Permission denied"),
        (0o755, partial(fill_disk, 3000), "File too large"),
    ):
        out.chmod(mode)
        assert attempt(name, place, fault)[0] == 1
        errors = (place / "error.txt").read_text()
        message = errors.splitlines()[-1]
        assert "Traceback" not in errors
        assert message.startswith("scenemem:")
        assert cause in message
        assert re.search(r"['/]out[/']", message)
        assert not list(out.rglob(f"*{files.PARTIAL}"))
        assert name in RUNS or result(name, out) == whole

    kills = 0
    while kills < request.config.getoption("kills"):
        before = open_all(out)
        status, taken = attempt(name, place, seconds=rng.uniform(0, seconds))
        assert status in (0, -9), (place / "error.txt").read_text()
        assert open_all(out) >= before
        if status == 0 or name not in RUNS:
            assert result(name, out) == whole
        if status == 0 and name in RUNS:
            shutil.rmtree(out)
        elif status == 0:
            seconds = taken
        kills += status != 0
    assert attempt(name, place)[0] == 0
    assert result(name, out) == whole
