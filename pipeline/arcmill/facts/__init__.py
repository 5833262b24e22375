"""Statements, their arguments, quotations and names, from batches of trees."""
