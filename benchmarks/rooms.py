"""CPU time of a new world and of a 160x120 frame, in each style of walk."""

import time

import cv2
import numpy as np

from scenemem.sim.rooms import STYLES, walk


def milliseconds(style: str, views: int, worlds: int = 20) -> float:
    start = time.process_time()
    for seed in range(worlds):
        walk(np.random.default_rng(seed), views, style=style)
    return 1000 * (time.process_time() - start) / worlds


cv2.setNumThreads(1)
for style in STYLES:
    milliseconds(style, 1, worlds=1)
    world = milliseconds(style, 1)
    frame = (milliseconds(style, 101) - world) / 100
    print(f"{style:10}{world:4.0f} ms a world{frame:6.1f} ms a frame")
