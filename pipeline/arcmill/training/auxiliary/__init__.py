"""Auxiliary tasks: values that words have, as more labels to learn."""

from arcmill.training.auxiliary.labels import AuxiliaryData, load_auxiliary

__all__ = ["AuxiliaryData", "load_auxiliary"]
