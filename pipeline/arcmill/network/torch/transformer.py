"""A Hugging Face encoder as a source of word vectors: each word gets its first subword's state."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from arcmill.arrays import Offsets, Scores, offsets_of, ranges
from arcmill.errors import require_extra
from arcmill.network.batching import WordTypes
from arcmill.network.config import TransformerConfig
from arcmill.network.int8.kernels import add_product, engine_kernel, round_rows
from arcmill.network.int8.matrices import PANEL, Bytes, Rows, pack, padded
from arcmill.network.lookups import FormIds
from arcmill.network.subwords import Subwords
from arcmill.network.torch.devices import has_native_bf16, to_device

TRANSFORMER_FOLDER = "transformer"
# Later subwords of a very long word say little, and would only crowd out its neighbours.
_MAX_SUBWORDS = 12
# Any text shows which of a transformer's features are large.
_SAMPLE = (
    "The old ferry , which left Dover at 6:30 , did not arrive . Why would Anna sell it ? I think "
    "that she and her team want more ( about 40 % ) , as Table 2 and www.example.org show !"
)
# A few features of a transformer are many times as large as the rest, and would set every row's
# scale. So many of the largest stay in float32.
_LARGE_FEATURES = 24
_LAYER = re.compile(r"\blayers?\.(\d+)\.")


def windows(lengths: Offsets, room: int) -> tuple[Offsets, Offsets, Offsets]:
    """Cover runs of subwords with windows of at most `room`, which overlap by half.

    Gives each window's start and length, and for each subword the window that has it most
    centrally.
    """
    stride = max(room // 2, 1)
    counts = 1 + -(-(lengths - room).clip(0) // stride)
    run = np.repeat(np.arange(len(lengths)), counts)
    starts = ranges(np.zeros_like(counts), counts) * stride
    sizes = np.minimum(lengths[run] - starts, room)
    place = ranges(np.zeros_like(lengths), lengths)
    nearest = ((place - (room - stride) // 2) // stride).clip(0, np.repeat(counts - 1, lengths))
    return (
        offsets_of(lengths)[run] + starts,
        sizes,
        np.repeat(offsets_of(counts)[:-1], lengths) + nearest,
    )


class Transformer(nn.Module):
    """Built from the configuration and tokenizer in the model's folder, with no download."""

    def __init__(self, config: TransformerConfig, folder: Path) -> None:
        require_extra("transformers", "transformers")
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        super().__init__()
        local = {"local_files_only": True, "trust_remote_code": False}
        settings = AutoConfig.from_pretrained(folder / TRANSFORMER_FOLDER, **local)
        tokenizer = AutoTokenizer.from_pretrained(folder / TRANSFORMER_FOLDER, **local)
        self.model = AutoModel.from_config(settings, trust_remote_code=False).float()
        self.size: int = settings.hidden_size
        self.cpu_bf16, self._cpu_int8 = config.cpu_bf16, config.cpu_int8

        probe = tokenizer("a", return_special_tokens_mask=True)
        is_text = np.flatnonzero(np.array(probe["special_tokens_mask"]) == 0)
        self._opening = probe["input_ids"][: is_text[0]]
        self._closing = probe["input_ids"][is_text[-1] + 1 :]
        self._padding = tokenizer.pad_token_id or 0
        self._ids = FormIds(Subwords(tokenizer.backend_tokenizer, [tokenizer.unk_token_id or 0]))
        # RoBERTa and its kin spend two of their positions on padding.
        positions = getattr(settings, "max_position_embeddings", config.window + 2) - 2
        window = min(config.window, tokenizer.model_max_length, positions)
        self._room = window - len(self._opening) - len(self._closing)

    def freeze(self, layers: int) -> None:
        """Keep the embeddings and the lowest `layers` out of training."""
        for name, parameter in self.model.named_parameters():
            layer = _LAYER.search(name)
            if int(layer[1]) < layers if layer else name.startswith("embeddings."):
                parameter.requires_grad_(False)

    def prepare_for_int8(self) -> None:
        """Quantise the linear layers if the configuration allows it. This rules out training."""
        if self._cpu_int8 and not (self.cpu_bf16 and has_native_bf16()):
            words = _SAMPLE.split()
            sample = words, np.arange(len(words)), np.array([len(words)])
            round_linear_layers(self.eval().model, lambda: self(*sample))

    def sizes(self, types: WordTypes, offsets: Offsets) -> Offsets:
        """The subwords that each sentence takes, special ones included."""
        counts = np.diff(self._ids(types.forms)[1]).clip(max=_MAX_SUBWORDS)
        special = len(self._opening) + len(self._closing)
        return np.diff(offsets_of(counts[types.type_of_word])[offsets]) + special

    def forward(self, forms: list[str], types: Offsets, lengths: Offsets) -> Tensor:
        """[words, size], for words of these `types` in sentences of these `lengths`."""
        used, types = np.unique(types, return_inverse=True)
        ids, offsets = self._ids([forms[index] for index in used.tolist()])
        counts = np.diff(offsets).clip(max=_MAX_SUBWORDS)[types]
        subwords, firsts = ids[ranges(offsets[types], counts)], offsets_of(counts)
        starts, sizes, window_of = windows(np.diff(firsts[offsets_of(lengths)]), self._room)

        lead, rows = len(self._opening), np.arange(len(sizes))
        ends = sizes + lead + len(self._closing)
        grid = np.full((len(sizes), ends.max()), self._padding, np.int64)
        grid[:, :lead] = self._opening
        columns = ranges(np.full_like(sizes, lead), sizes)
        grid[np.repeat(rows, sizes), columns] = subwords[ranges(starts, sizes)]
        for place, token in enumerate(self._closing):
            grid[rows, sizes + lead + place] = token

        device: torch.device = self.model.device
        mask = (np.arange(grid.shape[1]) < ends[:, None]).astype(np.int64)
        states: Tensor = self.model(
            input_ids=to_device(grid, device), attention_mask=to_device(mask, device)
        ).last_hidden_state
        window = window_of[firsts[:-1]]
        cells = window * grid.shape[1] + lead + firsts[:-1] - starts[window]
        return states.flatten(0, 1).index_select(0, to_device(cells, device))


class Int8Linear(nn.Module):
    """A linear layer on the 8-bit engine, for prediction on a CPU.

    `sample` is [rows, inputs], and shows the usual mean and size of each input.
    """

    def __init__(self, linear: nn.Linear, sample: Tensor) -> None:
        super().__init__()
        self._inputs, self._outputs = linear.in_features, linear.out_features
        weights, mean = linear.weight.detach().T.clone(), sample.mean(0)
        bias = mean @ weights + (0 if linear.bias is None else linear.bias.detach())
        sizes = (sample - mean).abs().amax(0)
        large = sizes.topk(min(_LARGE_FEATURES, self._inputs // 8)).indices
        self._mean, self._large, self._large_weights = mean.numpy(), large.numpy(), weights[large]
        weights[large] = 0
        self._matrix = pack(weights.numpy(), bias.numpy())

    def forward(self, values: Tensor) -> Tensor:
        given = values.detach().reshape(-1, self._inputs).contiguous().numpy()
        count, large = len(given), np.empty((len(given), len(self._large)), np.float32)
        rounded = Rows.blank(count, self._inputs)
        _round_but_large(given, self._mean, self._large, padded(1, self._inputs), large, *rounded)
        results = torch.empty(len(rounded.scales), PANEL * len(self._matrix))
        outputs = results[:count, : self._outputs]
        torch.mm(torch.from_numpy(large), self._large_weights, out=outputs)
        add_product(*rounded, count, self._matrix, results.numpy())
        return outputs.reshape(*values.shape[:-1], -1)


@engine_kernel
def _round_but_large(
    values: Scores,
    mean: Scores,
    columns: Offsets,
    row: Scores,
    large: Scores,
    inputs: Bytes,
    scales: Scores,
) -> None:
    """Centre and quantise each row, but for its `columns`, which go to `large`."""
    for number in range(len(values)):
        for column in range(len(mean)):
            row[0, column] = values[number, column] - mean[column]
        for place, column in enumerate(columns):
            large[number, place], row[0, column] = row[0, column], 0
        round_rows(row, 1, 1.0, 0, inputs[number:], scales[number:])


@torch.no_grad()
def round_linear_layers(module: nn.Module, try_out: Callable[[], object]) -> None:
    """Replace the linear layers that are used when `try_out` runs `module` on a sample."""
    samples: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        samples[layer] = inputs[0].flatten(0, -2)

    layers = {name: each for name, each in module.named_modules() if type(each) is nn.Linear}
    hooks = [layer.register_forward_pre_hook(note) for layer in layers.values()]
    try_out()
    for hook in hooks:
        hook.remove()
    for name, layer in layers.items():
        if layer in samples:
            module.set_submodule(name, Int8Linear(layer, samples[layer]))
