"""`scenemem.integrations.sb3`, by the name that saved Stable-Baselines3 models know it."""

from scenemem.integrations.sb3 import AsVecEnv, SceneFeatures

__all__ = ["AsVecEnv", "SceneFeatures"]
