"""The network as torch modules, which train it and run it on GPUs."""
