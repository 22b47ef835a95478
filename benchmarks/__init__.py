"""Measurements on a real corpus. Run them from the project's folder; docs/performance.md tells how."""
