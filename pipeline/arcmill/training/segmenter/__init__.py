"""Trains what finds sentences and words: the network segmenter, and UDPipe."""
