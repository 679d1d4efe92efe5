"""A procedural first-person simulator that needs no display or OpenGL."""
