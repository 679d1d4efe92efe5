"""Interactive replay (Bruce et al. 2017): a memory of one walk, as a place to train in."""
