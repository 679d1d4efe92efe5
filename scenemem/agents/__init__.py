"""Stage 2: reinforcement learning on a frozen scene model."""
