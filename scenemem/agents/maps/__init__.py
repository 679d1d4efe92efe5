"""What the agents that play from a map share: how they read it, their replay and their loop."""
