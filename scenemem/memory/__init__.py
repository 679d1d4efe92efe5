"""Cells, the tiles that hold them, and the controllers that relate them to pixels."""
