"""What a run has to do, given its inputs and what the corpus holds."""
