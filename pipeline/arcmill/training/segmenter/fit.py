"""Trains one of the segmenter's two networks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from arcmill.arrays import Offsets, ranges
from arcmill.text.learned.features import Keys
from arcmill.text.learned.labeler import KeyIndex, Labeler, LabelerConfig, convolve
from arcmill.training.segmenter.recipe import LabelerRecipe
from arcmill.training.segmenter.tokens import UPOS

_STEPS_AN_EPOCH = 100
_FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS = 256, 4000
_WEIGHT_DECAY = 0.05


@dataclass(frozen=True)
class LabelerExamples:
    """Rows in groups; `keys` is [rows, features]."""

    keys: Keys
    groups: Offsets
    labels: Offsets
    weights: NDArray[np.float32]
    # A second label to predict, only so that the network learns more from each row.
    tags: Offsets | None = None


def fit(
    draw: Callable[[], LabelerExamples],
    importance: Callable[[LabelerExamples], NDArray[np.float64]],
    labels: int,
    recipe: LabelerRecipe,
    random: np.random.Generator,
) -> Labeler:
    """Train on a fresh `draw()` each epoch. The keys of the most important rows get embeddings."""
    examples = draw()
    known_keys, hiding = _choose_keys(examples, importance(examples), recipe)
    config = LabelerConfig(
        features=examples.keys.shape[1],
        known_keys=len(known_keys),
        width=recipe.width,
        dilations=recipe.dilations,
        labels=labels,
    )
    weights = initial_weights(config, random)
    tag_output = torch.zeros(recipe.width, len(UPOS), requires_grad=True)
    optimizer = torch.optim.AdamW(
        [*weights.values(), tag_output],
        betas=(0.9, 0.99),
        weight_decay=_WEIGHT_DECAY,
        eps=1e-6,
        fused=True,
    )
    index, unknown = KeyIndex(known_keys), np.arange(config.features, dtype=np.int32)
    for epoch in range(recipe.epochs):
        examples = draw() if epoch else examples
        rows = index.rows(examples.keys)
        batches = _batches(examples.groups, random)
        for step, batch in enumerate(batches):
            done = (epoch + (step + 0.5) / len(batches)) / recipe.epochs
            optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(done * 20, 1 - done)
            own = rows[batch]
            own = np.where(random.random(own.shape, np.float32) < hiding[own], unknown, own)
            states = functional.embedding(torch.from_numpy(own), weights["embeddings"]).sum(1)
            kept = random.random(states.shape, np.float32) >= recipe.dropout
            states = states * torch.from_numpy(kept / np.float32(1 - recipe.dropout))
            states = convolve(states, torch.from_numpy(examples.groups[batch]), config, weights)
            losses = _losses(states, weights["output"], examples.labels[batch])
            loss = (losses * torch.from_numpy(examples.weights[batch])).mean()
            if examples.tags is not None:
                tags = examples.tags[batch]
                loss = loss + recipe.tag_weight * _losses(states, tag_output, tags).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    halves = {name: tensor.detach().half().numpy() for name, tensor in weights.items()}
    return Labeler(config, {"keys": known_keys, **halves})


def initial_weights(config: LabelerConfig, random: np.random.Generator) -> dict[str, Tensor]:
    deviations = {
        "embeddings": 0.02,
        "kernels": (3 * config.width) ** -0.5,
        "biases": 0,
        "output": config.width**-0.5,
    }
    return {
        name: torch.tensor(
            random.normal(0, deviation, config.shapes[name]).astype(np.float32)
        ).requires_grad_()
        for name, deviation in deviations.items()
    }


def _losses(states: Tensor, output: Tensor, targets: Offsets) -> Tensor:
    # Labels come first, as a softmax over a short last dimension is several times slower.
    scores = (output.T @ states.T)[None]
    return functional.cross_entropy(scores, torch.from_numpy(targets)[None], reduction="none")[0]


def _choose_keys(
    examples: LabelerExamples, importance: NDArray[np.float64], recipe: LabelerRecipe
) -> tuple[Keys, NDArray[np.float32]]:
    """The keys that get an embedding, and the probability of hiding each row of the embeddings."""
    features = examples.keys.shape[1]
    encoded = pa.array(examples.keys.ravel()).dictionary_encode()
    keys, which = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
    counts = np.bincount(which, np.repeat(examples.weights, features))
    worth = np.bincount(which, np.repeat(importance, features))
    chosen = np.argsort(-worth, kind="stable")[: recipe.known_keys]
    hiding = recipe.rarity / (recipe.rarity + counts[chosen])
    return keys[chosen], np.concatenate([np.zeros(features), hiding]).astype(np.float32)


def _batches(groups: Offsets, random: np.random.Generator) -> list[Offsets]:
    """Rows in batches, with the groups in random order."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    order = random.permutation(len(starts))
    rows = ranges(starts[order], np.diff(starts, append=len(groups))[order])
    count = min(_STEPS_AN_EPOCH, -(-len(rows) // _FEWEST_BATCH_ROWS))
    return np.array_split(rows, max(count, len(rows) // _MOST_BATCH_ROWS))
