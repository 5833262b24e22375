"""Many trainings over a grid of recipe keys, and what they found."""
