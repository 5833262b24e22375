"""The network as torch modules: for training, GPUs and float32, and as the oracle of `int8`."""
