"""Stage 1: train a scene model on posed images, and score it."""
