"""SceneModule and SceneDataModule under a Trainer of the user's own."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins import MixedPrecision
from torch.utils.data import DataLoader, TensorDataset

import scenemem
from scenemem import SceneDataModule, SceneModule
from scenemem.data.store import write_dataset
from scenemem.data.streams import Split, stream
from scenemem.frames import Frames, Trial
from scenemem.models.config import ModelConfig, RayConfig, UNetConfig
from scenemem.pretrain import kinds
from scenemem.pretrain.config import Geometry
from scenemem.pretrain.lesson import Lesson

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")

NET = UNetConfig((16, 16), (1, 1))
TINY = ModelConfig(image_size=(16, 16), encoder=NET, direct=NET, ray=RayConfig(NET))
SMALL = {"scenes": 1, "context": (1, 2), "queries": 1}


def trainer(**options):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    return Trainer(**quiet | {"logger": False, "enable_checkpointing": False} | options)


def flat(module):
    return torch.cat([weight.detach().flatten() for weight in module.model.parameters()])


class Gradients(Callback):
    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.last = torch.cat([weight.grad.flatten() for weight in module.parameters()])


@pytest.fixture(scope="module")
def tensors():
    scenes = list(stream("rfc", Split.TEST, 4, views=4))
    images = np.stack([scene.images[:, ::4, ::4] for scene in scenes])
    return torch.tensor(images), torch.tensor(np.stack([scene.poses for scene in scenes]))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Fifty scenes, so that one is held out, at ten times the size of the presets'."""
    path = tmp_path_factory.mktemp("lightning") / "data.h5"
    scenes = list(stream("rfc", Split.TRAIN, 50, views=4))
    for scene in scenes:
        scene.poses[:, :3, 3] *= 10
    write_dataset(path, (Frames(scene.images[:, ::4, ::2], scene.poses) for scene in scenes))
    return path


def gradient(loader, lanes=1, **options):
    noted = Gradients()
    module = SceneModule(scenemem.models.weights.build(TINY))
    module.lanes = lanes
    trainer(max_steps=1, callbacks=[noted], **options).fit(module, loader)
    return noted.last


def assert_close(ours, theirs):
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_accumulated_batches_give_the_gradient_of_one_large_batch(tensors):
    data = TensorDataset(*tensors)
    whole, half = gradient(DataLoader(data, 4)), gradient(DataLoader(data, 2))
    assert_close(gradient(DataLoader(data, 2), accumulate_grad_batches=2), whole)
    assert_close(gradient(DataLoader(data, 2), lanes=2, accumulate_grad_batches=2), whole)
    assert (half - whole).norm() > 0.1 * whole.norm()


def test_every_form_of_a_batch_means_the_same(tensors):
    images, poses = (part[:1] for part in tensors)
    ground = torch.tensor(scenemem.geometry.matrix_to_ground(poses.numpy()))
    frames = Frames(images[0].numpy(), poses[0].numpy())
    forms = [
        {"images": images, "poses": poses.float()},
        (images.movedim(4, 2) / 255, ground),
        {"context": (images[:, :2], poses[:, :2]), "target": (images[:, 2:], poses[:, 2:])},
        Trial(frames[:2], frames[2:]),
    ]
    expected = gradient(DataLoader([(images, poses)], None))
    for form in forms:
        assert_close(gradient(DataLoader([form], None)), expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda images, poses: (images.float(), poses), "floats from 0 to 1"),
        (lambda images, poses: (images[0], poses[0]), r"\(scenes, views, H, W, 3\)"),
        (lambda images, poses: (images, poses[:, :3]), "but poses for"),
        (lambda images, poses: (images[:, :1], poses[:, :1]), "needs two views"),
        (lambda images, poses: (images.repeat(1, 1, 2, 1, 1), poses), r"image_size=\(32, 16\)"),
        (lambda images, poses: {"rgb": images, "poses": poses}, '"images" and "poses"'),
    ],
)
def test_a_bad_batch_is_refused_with_its_cause(tensors, change, cause):
    with pytest.raises(ValueError, match=cause):
        trainer(max_steps=1).fit(SceneModule(TINY), DataLoader([change(*tensors)], None))


def test_validate_test_and_predict_agree_with_a_memory(scene, model):
    images, poses = torch.tensor(scene.images[None, :8]), torch.tensor(scene.poses[None, :8])
    memory = model.new_memory()
    memory.write(scene.images[:4], scene.poses[:4])
    expected = memory.render(scene.poses[4:8])
    rmse = np.sqrt(np.square(expected - scene.images[4:8].astype(float)).mean((1, 2, 3))).mean()

    module, loader = SceneModule("smn-maze"), DataLoader(TensorDataset(images, poses))
    (predicted,) = trainer().predict(module, loader)
    np.testing.assert_allclose(predicted[0].float(), expected, atol=1)
    for stage, run in (("validation", trainer().validate), ("test", trainer().test)):
        assert run(module, loader, verbose=False) == [{f"{stage}/rmse": pytest.approx(rmse, 1e-2)}]


def test_callbacks_loggers_and_checkpoints_work_on_a_file(file, tmp_path):
    module, data = SceneModule(TINY), SceneDataModule(file, steps_per_epoch=2, **SMALL)
    fitting = trainer(
        max_epochs=50,
        callbacks=[
            EarlyStopping("validation/rmse", min_delta=100, patience=2),
            ModelCheckpoint(tmp_path, "last"),
        ],
        enable_checkpointing=True,
        logger=CSVLogger(tmp_path),
        log_every_n_steps=1,
    )
    fitting.fit(module, data)
    assert fitting.global_step == 6
    assert module.model.config.image_size == (16, 32)
    assert module.model.config.lattice.spacing > 1
    with Path(fitting.logger.log_dir, "metrics.csv").open() as table:
        assert sum(float(row["train/rmse"] or 0) > 0 for row in csv.DictReader(table)) == 6

    loaded = SceneModule.load_from_checkpoint(tmp_path / "last.ckpt")
    loaded.save_weights(tmp_path / "weights.safetensors")
    again = scenemem.load(tmp_path)
    assert (again.config, again.digest()) == (module.model.config, module.model.digest())
    with pytest.warns(UserWarning, match="only the 1 scenes that it held out"):
        assert 0 < trainer().test(loaded, data, verbose=False)[0]["test/rmse"] < 255
    predicted = trainer().predict(loaded, data)
    assert [each.shape for each in predicted] == [(1, 2, 16, 32, 3)] * 50


def test_a_second_fit_and_a_resumed_one_go_on_with_new_batches(file, tmp_path):
    class Batches(Callback):
        def on_train_batch_start(self, trainer, module, batch, index):
            seen.append(batch.context.poses.tobytes())

    def start(steps):
        module = SceneModule(TINY, geometry=Geometry(spacing=2.0))
        fitting = trainer(max_steps=steps, callbacks=[Batches()], limit_val_batches=0)
        return fitting, module, SceneDataModule(file, steps_per_epoch=2, **SMALL)

    seen, (fitting, module, data) = [], start(3)
    fitting.fit(module, data)
    fitting.save_checkpoint(tmp_path / "third.ckpt")
    before, fitting.fit_loop.epoch_loop.max_steps = flat(module), 6
    fitting.fit(module, data)
    assert len(set(seen)) == 6
    assert not torch.equal(flat(module), before)

    fitting, resumed, data = start(6)
    fitting.fit(resumed, data, ckpt_path=tmp_path / "third.ckpt")
    assert seen[6:] == seen[3:6]
    assert resumed.model.config.lattice.spacing == 2


@pytest.mark.parametrize("precision", ["bf16-mixed", "scaled"])
def test_mixed_precision_and_a_trainers_clipping_take_about_the_same_steps(tensors, precision):
    def change(**options):
        module = SceneModule(TINY)
        before = flat(module)
        trainer(max_steps=3, gradient_clip_val=0.5, **options).fit(module, loader)
        return flat(module) - before

    loader, options = DataLoader(TensorDataset(*tensors), 4), {"precision": precision}
    if precision == "scaled":  # Float16's loss scaling, which Lightning sets up only on a GPU.
        plugin = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", init_scale=1024))
        options = {"plugins": [plugin]}
    ours, exact = change(**options), change()
    assert torch.cosine_similarity(ours, exact, 0) > 0.8
    assert 0.9 < ours.norm() / exact.norm() < 1.1


def test_a_loaded_model_is_trained_in_place_and_only_where_asked(scene):
    model = scenemem.load("smn-maze")
    before, identity = {n: t.clone() for n, t in model.state_dict().items()}, model.identity()
    loader = DataLoader([Trial(scene[:2], scene[2:3])], None)
    trainer(max_steps=1).fit(SceneModule(model, only=["decoder"]), loader)
    changed = {n.split(".")[0] for n, t in model.state_dict().items() if not t.equal(before[n])}
    assert (changed, model.identity()) == ({"decoder"}, identity)
    with pytest.raises(ValueError, match=r"no part 'decode' to train; it has .*decoder"):
        SceneModule(model, only=["decode"])


def test_two_processes_share_the_work_under_a_users_trainer(tmp_path):
    script = Path(__file__).with_name("own_trainer.py")
    subprocess.run([sys.executable, script, tmp_path], check=True, timeout=240)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert len({*first["batches"], *second["batches"]}) == 8
    assert first["weights"] == second["weights"] != first["start"]
    assert first["score"] == second["score"]


class Following(Lesson):
    """Pulls a bias up, and notes in each batch the bias that its worker saw."""

    refresh_every = 1

    def drawer(self, source, sampling):
        recent = self.recent_model()
        return lambda rng: {"bias": recent.fill.head.bias.sum(), "walk": source.walk(rng, 2).poses}

    def losses(self, batch, progress, generator):
        assert batch["walk"].shape == (2, 4, 4)
        self.seen.append(batch["bias"].item())
        return {"loss": -self.model.fill.head.bias.sum()}

    def held_out(self, trials):
        return []

    def predict(self, batch, generator):
        raise NotImplementedError


def test_a_new_lesson_draws_in_a_worker_with_recent_weights(monkeypatch):
    monkeypatch.setattr(kinds, "LESSONS", [(scenemem.models.base.SceneModel, Following)])
    module = SceneModule(TINY)
    monkeypatch.setattr(Following, "seen", seen := [], raising=False)
    trainer(max_steps=6).fit(module, SceneDataModule("rfc", workers=1))
    assert seen[0] < seen[-1] < module.model.fill.head.bias.sum()
