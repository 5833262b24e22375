"""Dependency graphs, in which a word has any number of heads: their files and their scores."""
