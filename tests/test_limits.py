"""Past each stated limit there is a clear refusal, which needs little memory."""

import dataclasses
import struct
import zipfile
import zlib
from pathlib import Path

import google_crc32c
import gymnasium
import h5py
import numpy as np
import pytest
import torch

import scenemem
from scenemem import files
from scenemem.agents import weights as agent_weights
from scenemem.data.store import SceneFile
from scenemem.files import tensor_files
from scenemem.memory import tiles

resource = pytest.importorskip("resource")


@pytest.fixture(autouse=True)
def memory_cap(tmp_path, monkeypatch, model, scene):
    """Half a GiB more than the process has now."""
    if not Path("/proc/self/statm").exists():
        pytest.skip("the cap needs Linux")
    monkeypatch.chdir(tmp_path)
    model.new_memory().write(scene.images, scene.poses)
    assert scenemem.import_files
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used + 2**29, limits[1]))
    with pytest.raises(MemoryError):
        np.ones(2**30, np.uint8)
    yield
    resource.setrlimit(resource.RLIMIT_DATA, limits)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_an_image_file_of_too_many_pixels(side, refused):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    Path("poses.csv").write_text("image,x,y,yaw\na.png,0,0,0\n")
    assert "limit" in refused("import", "poses.csv", "--out", "a.h5")


@pytest.mark.parametrize(
    ("views", "side", "limit"), [(2, 50_000, "pass the limits"), (10**9, 64, "1 to 100,000 views")]
)
def test_a_dataset_of_huge_images_or_scenes(views, side, limit):
    with h5py.File("a.h5", "w") as file:
        file.attrs.update(files.stamp("dataset"))
        file.create_dataset("images", (views, side, side, 3), np.uint8, chunks=(1, 64, 64, 3))
        file.create_dataset("poses", (views, 4, 4), float, chunks=(1, 4, 4))
        file["scene_ends"] = [views]
    with pytest.raises(ValueError, match=limit):
        SceneFile("a.h5")


def test_a_scene_of_too_many_views_is_refused_before_any_is_written(refused):
    images = np.broadcast_to(np.uint8(0), (100_001, 128, 128, 3))
    with pytest.raises(ValueError, match="it has 100,001 views"):
        scenemem.import_arrays(images, np.zeros((100_001, 3)), "a.h5")
    assert "views must be" in refused("generate", "rfc", "--views", 10**7, "--out", "a.h5")
    assert not list(Path().iterdir())


def test_poses_too_far_out_or_too_far_apart_for_a_plan(model, scene):
    memory = model.new_memory()
    with pytest.raises(ValueError, match="from the origin"):
        memory.write(scene.images[0], [2e8, 0, 0])
    memory.write(scene.images[:2], [[9e7, 9e7, 0], [-9e7, -9e7, 0]])
    with pytest.raises(ValueError, match="a plan can have"):
        memory.floor_plan()


def test_a_full_memory_keeps_what_it_had(model, scene, monkeypatch):
    monkeypatch.setattr(tiles, "MAX_BYTES", 2**20)
    memory = model.new_memory()
    memory.write(scene.images[0], scene.poses[0])
    before = memory.values
    with pytest.raises(ValueError, match="memory is full"):
        memory.write(scene.images, np.arange(24)[:, None] * [100, 0, 0])
    assert torch.equal(memory.values, before)
    with pytest.raises(ValueError, match="batch must be"):
        model.new_memory(10**9)


def test_a_record_or_an_archive_that_claims_too_much(refused):
    size = struct.pack("<Q", 2**40)
    crc = google_crc32c.value(size)
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
    Path("a.tfrecord").write_bytes(size + struct.pack("<I", masked))
    assert "the limit is" in refused("import", "a.tfrecord", "--out", "a.h5")
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("color.npy", b"")
        archive.getinfo("color.npy").file_size = 2**40
    assert "GiB unpacked" in refused("import", "a.npz", "--out", "a.h5")


def test_small_files_that_describe_huge_things(model):
    config = dataclasses.asdict(model.config) | {"encoder": {"widths": [4096], "blocks": [32]}}
    tensor_files.write("model", "model", {}, config=config)
    with pytest.raises(ValueError, match="a U-Net can have"):
        scenemem.load("model")
    sizes = {"code_shape": [10**5, 10**5, 8], "goal_size": 0}
    tensor_files.write("agent", "agent", {}, sizes=sizes, family="dqn", senses={"actions": 5})
    with pytest.raises(ValueError, match="do not fit"):
        agent_weights.load("agent")
    tensors = {"counts": torch.tensor([10**12]), "values": torch.zeros(1)}
    tensor_files.write(
        "memory", "memory", tensors, model=model.identity(), batch=None, fade=0, views=0
    )
    with pytest.raises(ValueError, match="do not add up"):
        model.load_memory("memory")
    with pytest.raises(ValueError, match="size must be"):
        gymnasium.make("scenemem/Collect-v0", size=100_001)
