"""A matplotlib figure that needs no display, and yet shows in a notebook."""

import io

import matplotlib.figure

DPI = 110


class Figure(matplotlib.figure.Figure):
    def png(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=DPI)
        return picture.getvalue()

    def _repr_png_(self) -> bytes:
        """Jupyter draws a plain figure only once pyplot has made one."""
        return self.png()
