"""What the teachers share: a scorer of arcs (Dozat and Manning 2017), and the training loop."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from arcmill.arrays import Offsets, offsets_of
from arcmill.network.batching import cut_into_batches
from arcmill.storage.drafts import appearing_whole

BATCH_WORDS = 700
_ARC_WIDTH, _FARTHEST = 128, 20


class Arcs(nn.Module):
    def __init__(self, width: int, relations: int) -> None:
        super().__init__()
        self.as_dependent, self.as_head = (nn.Linear(width, _ARC_WIDTH) for _ in range(2))
        self.root = nn.Parameter(torch.zeros(width))
        self.by_distance = nn.Linear(width, 2 * _FARTHEST + 1)
        self.relation = nn.Sequential(
            nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, relations)
        )

    def heads(self, states: Tensor, lengths: Offsets) -> Tensor:
        """[words, 1 + the longest sentence]: the score of each head, the root first."""
        places = torch.arange(int(lengths.max()))
        real = places < torch.from_numpy(lengths)[:, None]
        grid = states.new_zeros(*real.shape, states.shape[1]).index_put((real,), states)
        heads = torch.cat([self.root.expand(len(lengths), 1, -1), grid], dim=1)
        scores = self.as_dependent(grid) @ self.as_head(heads).mT * _ARC_WIDTH**-0.5
        # A word is never its own head, so that distance stands for the root.
        distances = (places - places[:, None]).clip(-_FARTHEST, _FARTHEST)
        columns = functional.pad(distances, (1, 0)) + _FARTHEST
        scores = scores + self.by_distance(grid).gather(2, columns.expand(len(lengths), -1, -1))
        barred = functional.pad(~real[:, None] | (distances == 0), (1, 0))
        chosen: Tensor = scores.masked_fill(barred, -1e4)[real]
        return chosen

    def relations(self, states: Tensor, heads: Tensor, lengths: Offsets) -> Tensor:
        firsts = torch.from_numpy(np.repeat(offsets_of(lengths)[:-1], lengths))
        of_heads = torch.cat([self.root[None], states]).index_select(
            0, (firsts + heads) * (heads > 0)
        )
        scores: Tensor = self.relation(torch.cat([states, of_heads], dim=1))
        return scores


def shuffled(lengths: Offsets, random: np.random.Generator) -> Iterator[Offsets]:
    """One epoch's batches, of sentences of like length."""
    order = np.argsort(-lengths * (1 + 0.3 * random.random(len(lengths))))
    batches = cut_into_batches(order, lengths, BATCH_WORDS)
    return (batches[number] for number in random.permutation(len(batches)))


def fit(
    model: nn.Module,
    loss: Callable[[Offsets], Tensor],
    batches: Sequence[Offsets],
    learning_rate: float,
    weights: Path,
) -> None:
    """Train on the summed `loss` of each batch, unless the file of `weights` is there already."""
    if not weights.exists():
        optimizer = torch.optim.AdamW(
            model.train().parameters(), betas=(0.9, 0.98), weight_decay=0.1, fused=True
        )
        for step, batch in enumerate(batches):
            done = (step + 0.5) / len(batches)
            optimizer.param_groups[0]["lr"] = learning_rate * min(done * 20, 1 - done)
            optimizer.zero_grad()
            (loss(batch) / BATCH_WORDS).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 2.0)
            optimizer.step()
        with appearing_whole(weights) as draft:
            torch.save(model.state_dict(), draft)
    model.eval().load_state_dict(torch.load(weights, weights_only=True))
