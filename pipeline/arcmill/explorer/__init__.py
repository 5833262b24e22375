"""`arcmill serve`: a corpus in the browser."""
