"""Model folders: their format, and how a model's name leads to one."""
