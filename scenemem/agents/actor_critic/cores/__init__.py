"""What an actor-critic remembers by: memories that are learned from reward alone."""
