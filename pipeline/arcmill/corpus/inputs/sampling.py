"""Which records --sample takes. A record decides by itself, so workers and shards play no part."""

from hashlib import blake2b

# Enough of a text to tell it from others.
_CHARS = 4096


def in_sample(share: float, seed: int, identity: str, text: str) -> bool:
    """A larger share takes all that a smaller one does."""
    content = f"{seed}\0{identity}\0{len(text)}\0{text[:_CHARS]}".encode(errors="surrogatepass")
    return int.from_bytes(blake2b(content, digest_size=8).digest()) < share * 2**64
