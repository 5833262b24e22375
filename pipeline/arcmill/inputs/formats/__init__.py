"""One module for each input format, named as in --format. Its `READER` is a `Reader` subclass."""
