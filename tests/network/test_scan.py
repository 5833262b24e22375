"""The scan: its two forms in torch against its equations, and its 8-bit pass against torch."""

import numpy as np
import pytest
import torch

import arcmill
from arcmill.errors import UsageError
from arcmill.models.folder import ModelConfig
from arcmill.network.encoders import ScanConfig
from arcmill.network.int8.kernels import round_rows
from arcmill.network.int8.matrices import INPUT_RANGE, ZERO, Rows, _rounded, padded
from arcmill.network.torch import scan
from arcmill.training.recipe import load_recipe
from arcmill.training.run import train_model
from arcmill.trees.sentences import Sentences
from tests.network.support import SCAN_MODEL


def by_the_equations(encoder, words):
    """For one sentence."""
    x = encoder.entry(words)
    for layer in encoder.layers:
        y = torch.nn.functional.pad(layer.norm(x), (0, 0, 1, 1))
        z, c, o = layer.gates(y[1:-1] + layer.before * y[:-2] + layer.after * y[2:]).chunk(3, 1)
        halves, steps = [], range(len(x))
        for units, order in zip(
            torch.arange(z.shape[1]).chunk(2), (steps, steps[::-1]), strict=True
        ):
            h, found = 0, {}
            for t in order:
                found[t] = h = h + z[t, units].sigmoid() * (c[t, units] - h)
            halves.append(torch.stack([found[t] for t in steps]))
        x = x + layer.projection(torch.cat(halves, 1) * o * o.sigmoid())
    return encoder.norm(x)


@pytest.mark.parametrize("lengths", [[1], [2], [3, 1, 1, 17, 16, 2], [33]])
@pytest.mark.parametrize("form", ["compiled", "for GPUs"])
def test_states_and_gradients_follow_the_equations(monkeypatch, form, lengths):
    if form == "for GPUs":
        monkeypatch.setattr(scan, "compiled_scan", scan.parallel_scan)
        monkeypatch.setattr(scan, "compiled_mix", scan.plain_mix)
    torch.manual_seed(0)
    encoder = ScanConfig(layers=2, width=7, hidden=5).torch_module(4, 0.0)
    for layer in encoder.layers:
        # Slow rates, so that a word still counts at the far end of its sentence.
        layer.gates.bias.data[:10] -= 3
        layer.norm.bias.data.normal_()
    words = torch.randn(sum(lengths), 4, requires_grad=True)
    weights, leaves = torch.randn(len(words), 7), [words, *encoder.parameters()]
    found = encoder(words, np.array(lengths))
    expected = torch.cat([by_the_equations(encoder, own) for own in words.split(lengths)])
    ours, theirs = ([out, *torch.autograd.grad(out, leaves, weights)] for out in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_the_form_for_gpus_matches_the_compiled_one_on_long_sentences_and_shut_gates():
    torch.manual_seed(0)
    layout = scan.Layout.of(np.array([700, 1, 256, 257]), torch.device("cpu"))
    gates = (torch.randn(1214, 18) - torch.tensor([200, 6, -200] * 2 + [0] * 12)).requires_grad_()
    weights = torch.randn(1214, 6)
    both = (form(gates, layout) for form in (scan.parallel_scan, scan.compiled_scan))
    found = ([out, *torch.autograd.grad(out, gates, weights)] for out in both)
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


def test_the_form_for_gpus_runs_in_half_precision(monkeypatch):
    torch.manual_seed(0)
    encoder, words = ScanConfig().torch_module(8, 0.0), torch.randn(60, 8)
    expected = encoder(words, np.array([41, 19]))
    monkeypatch.setattr(scan, "compiled_scan", scan.parallel_scan)
    monkeypatch.setattr(scan, "compiled_mix", scan.plain_mix)
    with torch.autocast("cpu", torch.float16):
        torch.testing.assert_close(encoder(words, np.array([41, 19])), expected, atol=0.01, rtol=0)


def rounded(values):
    scales = values.abs().amax(1, keepdim=True) / INPUT_RANGE
    return (values / scales).round() * scales


def values_of(rows, count, width):
    return torch.tensor((rows.bytes[:count, :width] - np.float32(ZERO)) * rows.scales[:count, None])


@pytest.mark.parametrize(("layers", "width", "hidden"), [(1, 51, 37), (2, 90, 3), (6, 96, 48)])
@torch.no_grad()
def test_the_8_bit_pass_errs_no_more_than_rounding_does(layers, width, hidden):
    torch.manual_seed(0)
    config = ScanConfig(layers=layers, width=width, hidden=hidden)
    module = config.torch_module(32, 0.0)
    for parameter in module.layers.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    # Sentences that end inside tiles, at their edges, and far past the size of a block.
    sentences = Sentences.from_lists(form=[["a"] * n for n in (1, 2, 5, 40, 9, 8, 1100, 1, 7)])
    count = sentences.word_count
    given, vectors = padded(count, 32), Rows.blank(count, 32)
    given[:count] = torch.randn(count, 32).numpy()
    round_rows(given, count, 1.0, 0, *vectors)
    weights = {f"encoder.{name}": t.double().numpy() for name, t in module.state_dict().items()}
    blocks = config.int8_pass(weights, 32).encode(vectors, np.arange(count), sentences)
    found = torch.cat([values_of(rows, (words >= 0).sum(), width) for rows, words in blocks])

    inputs = values_of(vectors, count, 32), sentences.lengths
    exact = module(*inputs)
    for linear in (each for each in module.modules() if isinstance(each, torch.nn.Linear)):
        whole, scales = _rounded(linear.weight.double().numpy().T)
        linear.weight[:] = torch.tensor(whole * scales).T
        linear.register_forward_pre_hook(lambda _, values: rounded(*values))
    ours, least = ((states - exact).abs().mean(1) for states in (found, rounded(module(*inputs))))
    assert ours.mean() < 1.15 * least.mean()
    assert ours.max() < 2 * least.max()


def test_a_scan_is_fine_tuned(tmp_path):
    lines = [
        "1 Foula Foula ISLE _ _ 2 nsubj:isle _ _",
        "2 sleeps sleep VERB _ _ 0 root _ _",
        "",
        "",
    ]
    (tmp_path / "new.conllu").write_text("\n".join(lines).replace(" ", "\t"))
    recipe = load_recipe("tiny", ["training.min_steps=40", "training.learning_rate=0.01"])
    tuned = tmp_path / "tuned"
    train_model(recipe, train=str(tmp_path / "new.conllu"), out=tuned, start_from=str(SCAN_MODEL))
    assert ModelConfig.load(tuned).network == ModelConfig.load(SCAN_MODEL).network
    words = arcmill.load(tuned)("Foula sleeps").words
    assert [(w.upos, w.deprel) for w in words] == [("ISLE", "nsubj:isle"), ("VERB", "root")]


def test_a_scan_has_a_width_and_half_of_it_each_way():
    def encoder(*settings):
        return load_recipe("bert", ["network.encoder.kind=scan", *settings]).network.encoder

    assert (encoder().hidden, encoder("network.encoder.width=64").hidden) == (48, 32)
    assert encoder("network.encoder={width=64, hidden=9}").hidden == 9
    with pytest.raises(UsageError, match=r"network\.encoder\.width: .*greater than 0"):
        encoder("network.encoder.width=0")
