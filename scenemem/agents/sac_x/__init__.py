"""Scheduled auxiliary control (SAC-X; Riedmiller et al. 2018), with Q-functions as intentions."""
