"""Dependency graphs as labels. A word has any number of heads, and cycles are allowed."""
