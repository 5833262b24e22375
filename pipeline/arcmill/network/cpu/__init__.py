"""What the two engines for CPUs share. They read the torch modules' weights, and need no torch."""

from arcmill.network.config import NetworkConfig


def runs_without_torch(config: NetworkConfig) -> bool:
    return not (config.transformer or config.characters)
