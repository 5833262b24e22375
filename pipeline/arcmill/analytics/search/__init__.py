"""Words, sequences in CQL and tree patterns in Grew's syntax, compiled to SQL."""
