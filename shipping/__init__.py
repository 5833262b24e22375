"""Gathers the public data that the shipped models learn from."""
