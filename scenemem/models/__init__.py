"""The scene models, their shared parts, and the memory object that users hold."""
