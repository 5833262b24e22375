"""Trains models. Start at `run.py`; `recipe.py` has the settings."""
