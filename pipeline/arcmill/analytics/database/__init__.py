"""A corpus in DuckDB: queries, their results, and rows read back as sentences."""
