"""Searching for replies and scoring them, with any reply model."""
