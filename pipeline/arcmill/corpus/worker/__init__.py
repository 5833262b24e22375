"""What a worker does with one shard."""
