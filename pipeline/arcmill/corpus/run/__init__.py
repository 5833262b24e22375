"""A run, in the process that holds the claim: from its plan to its summary."""
