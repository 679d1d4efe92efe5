"""Figures, the live panel and the demo's report. None needs a display."""
