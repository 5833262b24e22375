"""A network's files in a model folder. Weights are stored in half precision."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from arcmill.network.config import NetworkConfig
from arcmill.network.cpu import runs_without_torch
from arcmill.network.inference import Inference
from arcmill.network.vocabularies import Vocabularies
from arcmill.store.folder import VOCABULARIES_FILE, WEIGHTS_FILE, damaged

if TYPE_CHECKING:
    from arcmill.network.modules.model import Network


def save_network(network: "Network", folder: Path) -> None:
    network.vocabularies.save(folder / VOCABULARIES_FILE)
    weights = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous().numpy()
        for name, tensor in network.state_dict().items()
    }
    # `save_file` would leave the file readable by its owner alone.
    (folder / WEIGHTS_FILE).write_bytes(save(weights))


def load_inference(
    config: NetworkConfig, folder: Path, device: str, max_word_chars: int
) -> Inference:
    """The fastest way to run the network in `folder` on `device`."""
    try:
        if device == "cpu" and runs_without_torch(config):
            from arcmill.network.cpu.inference import CpuInference

            weights = {n: w.astype(np.float32) for n, w in load_file(folder / WEIGHTS_FILE).items()}
            vocabularies = Vocabularies.load(folder / VOCABULARIES_FILE)
            return CpuInference(config, vocabularies, weights, folder, max_word_chars)
        network = load_network(config, folder)
    except (KeyError, ValueError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:200]
        raise damaged(folder, f"its network does not fit its configuration ({cause})") from None
    from arcmill.network.modules.inference import TorchInference

    return TorchInference(network.to(device), max_word_chars)


def load_network(config: NetworkConfig, folder: Path) -> "Network":
    import torch

    from arcmill.network.modules.model import Network

    network = Network(config, Vocabularies.load(folder / VOCABULARIES_FILE), folder)
    weights = load_file(folder / WEIGHTS_FILE)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network
