"""Double DQN with a dueling head, a scene memory and curiosity."""
