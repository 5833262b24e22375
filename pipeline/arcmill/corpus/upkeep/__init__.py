"""What keeps a corpus for years: deletion, reparsing and repair."""
