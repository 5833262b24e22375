"""The network segmenter."""
