"""Scenes to train and score on: endless simulated streams, and HDF5 files."""
