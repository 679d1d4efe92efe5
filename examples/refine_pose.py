"""Correct a rough pose by gradient descent, until the memory's render matches the camera's image.

python examples/refine_pose.py
"""

import numpy as np
import torch

import scenemem
from scenemem.sim import rooms

model = scenemem.load("smn-any")
walk = rooms.walk(np.random.default_rng(3), 24, size=(60, 80), style="robot", faults=False)
asked, written = walk[12:13], walk[np.arange(24) != 12]
memory, render = model.new_memory(), scenemem.Render(model)
memory.write(written.images, written.poses, written.intrinsics)

image, true = torch.from_numpy(asked.images[0]) / 255, torch.from_numpy(asked.poses[0])
# A turn in radians and a step in metres, along the camera's own axes. The answer is all zeros.
error = torch.tensor([0.01, 0.03, 0.0, 0.06, 0.0, -0.08], dtype=torch.float64, requires_grad=True)
optimiser = torch.optim.Adam([error], lr=0.006, betas=(0.7, 0.99))
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 61)
for step in range(61):
    twist = torch.zeros(4, 4, dtype=torch.float64)
    twist[[2, 0, 1], [1, 2, 0]], twist[[1, 2, 0], [2, 0, 1]] = error[:3], -error[:3]
    twist[:3, 3] = error[3:]
    loss = (render(memory, true @ twist.matrix_exp()) - image).square().mean()
    if step % 20 == 0:
        turn, shift = error.detach().view(2, 3).norm(dim=1).tolist()
        print(f"step {step}: off by {100 * shift:.1f} cm and {np.degrees(turn):.2f} degrees")
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    schedule.step()
