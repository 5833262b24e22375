"""What holds under every segmenter: cleaning, windows, offsets and limits."""
