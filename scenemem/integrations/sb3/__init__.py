"""For Stable-Baselines3: features of images and a memory's code, and its kind of vector env."""

from scenemem.extras import needs

with needs("sb3"):
    from scenemem.integrations.sb3.features import SceneFeatures
    from scenemem.integrations.sb3.vec_env import AsVecEnv

__all__ = ["AsVecEnv", "SceneFeatures"]
