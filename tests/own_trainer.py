"""Trains on two CPU processes and notes what each saw. Lightning runs it again for the second."""

import json
import sys
from pathlib import Path

from lightning.pytorch import Callback, Trainer

import scenemem

notes = {"batches": []}


class Noting(Callback):
    def on_train_batch_start(self, trainer, module, batch, index):
        notes.setdefault("start", module.model.digest())
        notes["batches"].append(int(batch.context.images.sum()))


trainer = Trainer(
    accelerator="cpu",
    devices=2,
    strategy="ddp",
    max_epochs=2,
    limit_val_batches=1,
    num_sanity_val_steps=0,
    callbacks=[Noting()],
    default_root_dir=sys.argv[1],
)
module = scenemem.SceneModule("smn")
data = scenemem.SceneDataModule("rfc", scenes=1, context=(1, 1), queries=1, steps_per_epoch=2)
trainer.fit(module, data)
notes |= {
    "weights": module.model.digest(),
    "score": trainer.callback_metrics["validation/rmse"].item(),
}
Path(sys.argv[1], f"{trainer.global_rank}.json").write_text(json.dumps(notes))
trainer.strategy.barrier()
