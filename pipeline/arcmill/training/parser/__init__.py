"""Trains the parser: the network that labels words. Start at `train.py`."""
