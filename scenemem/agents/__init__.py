"""Policies, the loop that plays them, and the learners that train them on a frozen model."""
