"""A network's files in a model folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError

from arcmill.errors import is_machine_fault
from arcmill.models.folder import VOCABULARIES_FILE, WEIGHTS_FILE, damaged
from arcmill.models.tensors import WeightBits, load_tensors, save_tensors
from arcmill.network.config import NetworkConfig
from arcmill.network.inference import Inference
from arcmill.network.vocabularies import Vocabularies
from arcmill.text.options import Precision

if TYPE_CHECKING:
    from arcmill.network.torch.model import Network


def save_network(network: "Network", folder: Path, bits: WeightBits = 16) -> None:
    network.vocabularies.save(folder / VOCABULARIES_FILE)
    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    save_tensors(weights, folder / WEIGHTS_FILE, bits)


def load_inference(
    config: NetworkConfig,
    folder: Path,
    device: str,
    max_word_chars: int,
    precision: Precision = "int8",
) -> Inference:
    """The 8-bit engine where it can run the network in `folder`, and else torch."""
    try:
        if device == "cpu" and precision == "int8" and not config.needs_torch:
            from arcmill.network.int8.inference import Int8Inference

            weights = load_tensors(folder / WEIGHTS_FILE, as_stored=("lexers.",))
            vocabularies = Vocabularies.load(folder / VOCABULARIES_FILE)
            return Int8Inference(config, vocabularies, weights, folder, max_word_chars)
        network = load_network(config, folder)
    except (KeyError, ValueError, RuntimeError, SafetensorError) as error:
        if is_machine_fault(error):
            raise
        cause = " ".join(str(error).split())[:200]
        raise damaged(folder, f"its network does not fit its configuration ({cause})") from None
    from arcmill.network.torch.inference import TorchInference

    if device == "cpu" and precision == "int8" and network.transformer:
        network.transformer.prepare_for_int8()
    return TorchInference(network.to(device), max_word_chars)


def load_network(config: NetworkConfig, folder: Path) -> "Network":
    import torch

    from arcmill.network.torch.model import Network

    network = Network(config, Vocabularies.load(folder / VOCABULARIES_FILE), folder)
    weights = load_tensors(folder / WEIGHTS_FILE)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network
