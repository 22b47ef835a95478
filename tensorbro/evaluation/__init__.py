"""Figures on held-out pairs, and how two runs compare."""
