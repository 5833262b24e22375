"""What makes the shipped models of languages other than English."""
