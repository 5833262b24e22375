"""The course of a run, in the process that holds its claim: from its plan to its summary."""
