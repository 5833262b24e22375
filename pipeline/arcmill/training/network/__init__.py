"""Trains the network that labels words."""
