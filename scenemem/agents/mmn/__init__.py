"""The map-conditioned navigator (Zhao and Wong, 2024): a learned model, and search in it."""
