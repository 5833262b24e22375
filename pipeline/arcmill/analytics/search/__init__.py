"""Tree patterns in Grew's syntax, compiled to SQL."""
