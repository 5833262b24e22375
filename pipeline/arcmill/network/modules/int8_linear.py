"""A transformer's linear layers through the 8-bit engine, for prediction on a CPU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from arcmill.network.int8.kernels import add_product, round_rows
from arcmill.network.int8.matrices import Rows, pack, padded

# A few features of a transformer are many times as large as the rest, and would set every row's
# scale. So many of the largest stay in float32.
_LARGE_FEATURES = 24


class Int8Linear(nn.Module):
    """Each row has its own scale, so a word's scores do not depend on its batch.

    `sample` is [rows, inputs], and shows the usual mean and size of each input.
    """

    def __init__(self, linear: nn.Linear, sample: Tensor) -> None:
        super().__init__()
        self._inputs, self._outputs = linear.in_features, linear.out_features
        weights, self._mean = linear.weight.detach().T.clone(), sample.mean(0)
        bias = self._mean @ weights + (0 if linear.bias is None else linear.bias.detach())
        sizes = (sample - self._mean).abs().amax(0)
        self._large = sizes.topk(min(_LARGE_FEATURES, self._inputs // 8)).indices
        self._large_weights = weights[self._large]
        weights[self._large] = 0
        self._matrix = pack(weights.numpy(), bias.numpy())

    def forward(self, values: Tensor) -> Tensor:
        count = values.numel() // self._inputs
        given, results = padded(count, self._inputs), padded(count, self._outputs)
        inputs = torch.from_numpy(given[:count, : self._inputs])
        outputs = torch.from_numpy(results[:count, : self._outputs])
        torch.sub(values.reshape(count, -1), self._mean, out=inputs)
        torch.mm(inputs[:, self._large], self._large_weights, out=outputs)
        inputs[:, self._large] = 0
        rounded = Rows.blank(count, self._inputs)
        round_rows(given, count, 1.0, 0, *rounded)
        add_product(*rounded, count, self._matrix, results)
        return outputs.reshape(*values.shape[:-1], -1)


@torch.no_grad()
def round_linear_layers(module: nn.Module, try_out: Callable[[], object]) -> None:
    """Replace those that `try_out`, which runs the module on some input, goes through."""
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
