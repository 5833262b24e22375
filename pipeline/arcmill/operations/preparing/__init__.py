"""Before a first run: a folder to start from, and a check of all that its files need."""
