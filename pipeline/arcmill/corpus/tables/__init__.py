"""What a corpus is to its readers: a folder of tables, and their schemas."""
