"""From the INPUT arguments to batches of records."""
