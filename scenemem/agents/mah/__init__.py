"""The model-free rival of `mmn`: a DQN with the same map and the same hindsight."""
