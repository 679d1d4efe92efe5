"""Readers of what other programs wrote. Each yields `Views`, one scene at a time."""
