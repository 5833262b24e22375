"""Prediction on a CPU in float32, with numpy and numba: the oracle of the 8-bit engine."""
