"""Trains on two CPU processes and notes what each saw. Lightning runs it again for the second."""

import json
import sys
from pathlib import Path

from scenemem.files.tensor_files import digest
from scenemem.pretrain.config import TrainConfig
from scenemem.pretrain.module import SceneModule
from scenemem.pretrain.train import train

out, notes = Path(sys.argv[1]), {"batches": []}


def note_batch(learner, batch, index):
    notes.setdefault("start", digest(learner.model.state_dict()))
    notes["batches"].append(int(batch.context.images.sum()))


def note_weights(learner):
    notes["weights"] = digest(learner.model.state_dict())
    (out / f"{learner.global_rank}.json").write_text(json.dumps(notes))
    learner.trainer.strategy.barrier()


SceneModule.on_train_batch_start, SceneModule.on_train_end = note_batch, note_weights
train(TrainConfig(data="rfc", steps=4, devices=2, accelerator="cpu"), out / "run")
