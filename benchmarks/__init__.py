"""Measurements on a real corpus. docs/performance.md tells how to run them."""
