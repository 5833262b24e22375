"""From input files to a corpus of Parquet tables: runs, and all that they are made of."""
