"""A retraining's candidate: its data, its steps, and whether it becomes the champion."""
