"""Remember a maze, find where a new picture was taken, and plan a way from there."""

import numpy as np

import scenemem
from scenemem.viz.memory import memory_map
from scenemem.viz.tours import open_scene

views, layout = open_scene("maze-base", number=2, views=101)
memory = scenemem.load("smn-maze").new_memory()
memory.write(views.images[:100], views.poses[:100])

here = memory.locate(views.images[100])[0]
way = memory.route(here, np.array([9.5, 9.5]))

figure = memory_map(memory, layout=layout)
true_plan, remembered_plan = figure.axes[:2]
true_plan.plot(*views.poses[100, :2, 3], "*", markersize=14, label="the picture's true place")
remembered_plan.plot(*way.T, "o-", color="#D55E00", label="route from where it was placed")
true_plan.legend(loc="upper center")
remembered_plan.legend(loc="upper center")
figure.savefig("find_and_route.png")
