import pytest
import torch
from lightning.pytorch import LightningModule, Trainer

from scenemem.runs.progress import progress


class Noting(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.shares = torch.nn.Parameter(torch.ones(())), []

    def training_step(self, batch):
        self.shares.append(progress(self.trainer))
        return self.weight * batch

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"max_steps": 4}, [0, 0.25, 0.5, 0.75]),
        ({"max_epochs": 2}, [0, 0.25, 0.5, 0.75]),
        ({"max_epochs": 1, "max_steps": 100}, [0, 0.5]),
        ({"max_steps": 2, "accumulate_grad_batches": 2}, [0, 0, 0.5, 0.5]),
        ({"max_steps": 2, "max_time": {"days": 1}}, [0, 0.5]),
    ],
)
def test_progress_follows_the_nearest_limit(limits, expected):
    module = Noting()
    trainer = Trainer(logger=False, enable_checkpointing=False, accelerator="cpu", **limits)
    trainer.fit(module, torch.utils.data.DataLoader([1.0, 2.0]))
    assert module.shares == pytest.approx(expected, abs=1e-3)


def test_progress_counts_time():
    trainer = Trainer(max_time={"seconds": 100}, logger=False, enable_checkpointing=False)
    timer = next(each for each in trainer.callbacks if hasattr(each, "time_remaining"))
    timer.load_state_dict({"time_elapsed": {"train": 25}})
    assert progress(trainer) == 0.25
