"""Words in, label scores out. Only `modules` imports torch."""
