"""What a stranger gets: the wheel, installed outside the checkout and run from an empty folder."""

import base64
import io
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(place):
    """The new environment borrows this one's dependencies, but not its scenemem."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "scenemem", place / "source" / "scenemem", ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, place / "source")
    pip = sys.executable, "-m", "pip"
    call(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", place, place / "source")
    venv.create(place / "env")
    (packages,) = place.glob("env/lib/*/site-packages")
    python = place / "env" / "bin" / "python"
    call(*pip, "--python", python, "install", "--no-deps", *place.glob("*.whl"))
    # Other tests have compiled these. numba takes them only for files with the same content.
    for compiled in ROOT.glob("scenemem/**/__pycache__/*.nb[ic]"):
        shutil.copy(compiled, packages / compiled.relative_to(ROOT))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return python.parent


@pytest.mark.long
def test_the_wheel_runs_the_readmes_example_and_the_demo(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    programs, empty = install(tmp_path), tmp_path / "empty"
    empty.mkdir()
    example = "".join(
        re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    )
    example += "print(scenemem.__file__, image.shape, memory.entropy() < 0)"
    printed = call(programs / "python", "-c", example, cwd=empty)
    assert printed.startswith(str(tmp_path / "env"))
    assert printed.endswith("(64, 64, 3) True\n")

    brief = "--model-minutes", "0.03", "--agent-minutes", "0.02", "--episodes", "2"
    summary = call(programs / "scenemem", "demo", *brief, cwd=empty)
    page = (empty / "runs" / "demo" / "report.html").read_text("utf-8")
    assert re.search(r"RMSE ([\d.]+ ± [\d.]+)", summary)[1] in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    pictures = [
        Image.open(io.BytesIO(base64.b64decode(each.split("base64,")[1]))) for each in sources
    ]
    assert [picture.format for picture in pictures] == ["WEBP", *["PNG"] * 4, "WEBP", "PNG"]
    assert min(pictures[0].n_frames, pictures[5].n_frames) > 50
