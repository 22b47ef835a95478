"""The training loop, its plan and schedule, and runs on disk."""
