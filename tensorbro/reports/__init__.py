"""The hand-in and its report."""
