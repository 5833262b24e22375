"""The parser's network: words in, label scores out. Only `network.torch` imports torch."""
