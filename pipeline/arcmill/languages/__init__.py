"""Which language a text is in, and the shares of languages among many."""
