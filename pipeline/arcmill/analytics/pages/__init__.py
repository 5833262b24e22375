"""HTML pages of trees, matches and reports."""
