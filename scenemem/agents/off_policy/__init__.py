"""What learners from replay share: the replay, its files, and the loop that plays and learns."""
