"""The data of the English model."""
