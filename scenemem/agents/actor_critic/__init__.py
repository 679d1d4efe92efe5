"""PPO, A2C and ForeSIM: recurrent actor-critics, for discrete or continuous actions."""
