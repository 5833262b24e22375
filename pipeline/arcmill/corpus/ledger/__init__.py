"""A corpus's bookkeeping: shards, their parts, the manifest, runs and claims."""
