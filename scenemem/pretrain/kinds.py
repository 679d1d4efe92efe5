"""The lesson for each kind of model."""

from typing import Any

from scenemem.models.base import SceneModel
from scenemem.models.model import MemoryModel
from scenemem.models.smn_any import AnySmn
from scenemem.pretrain.lesson import Lesson
from scenemem.pretrain.lessons.rendering import RenderingLesson
from scenemem.pretrain.lessons.walking import WalkingLesson

LESSONS: list[tuple[type, type[Lesson[Any]]]] = [
    (SceneModel, RenderingLesson),
    (AnySmn, WalkingLesson),
]
"""A model takes the first whose class it is an instance of."""


def lesson_for(model: MemoryModel) -> Lesson[Any]:
    for kind, lesson in LESSONS:
        if isinstance(model, kind):
            return lesson(model)
    raise ValueError(
        f"{type(model).__name__} has no lesson; subclass SceneModel, "
        "or add one to scenemem.pretrain.kinds.LESSONS"
    )
