"""How a corpus is stored: its tables, its manifest and its bookkeeping."""
