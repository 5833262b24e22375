"""The one training loop: epochs, dev scores, early stopping, and a checkpoint to go on from."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from arcmill.network.torch.model import Network
from arcmill.storage.drafts import appearing_whole
from arcmill.training.network.anchor import Anchor
from arcmill.training.network.examples import MAX_WORD_CHARS, Examples
from arcmill.training.network.learner import Learner
from arcmill.training.network.rehearsal import Rehearsal
from arcmill.training.progress import TrainingProgress
from arcmill.training.recipe import Recipe
from arcmill.training.targets import loss_weights

CHECKPOINT_SECONDS = 30.0
# A large network's checkpoints come less often, so that they take at most this share of the time.
_CHECKPOINT_SHARE = 0.02

Metrics = dict[str, float]


@dataclass
class Position:
    step: int = 0
    # Within the epoch that follows those in `history`.
    batch: int = 0
    loss: float = 0.0
    best_epoch: int = 0
    history: list[Metrics] = field(default_factory=list)


class Loop:
    """`judge` scores the network on dev data, under the names that `training.select` can have."""

    def __init__(
        self,
        network: Network,
        examples: Examples,
        recipe: Recipe,
        judge: Callable[[], Mapping[str, float]],
        checkpoint: Path,
        anchor: Anchor | None = None,
        rehearsal: Rehearsal | None = None,
    ) -> None:
        self._examples, self._recipe, self._judge = examples, recipe, judge
        settings = recipe.training
        sizes = network.sizes(examples.sentences, MAX_WORD_CHARS)
        self._batches = partial(examples.batches, settings, recipe.seed, sizes=sizes)
        per_epoch = len(self._batches(0))
        self._epochs = max(settings.epochs, math.ceil(settings.min_steps / per_epoch))
        self._steps = min(self._epochs * per_epoch, settings.max_steps or 2**62)
        self._epochs = math.ceil(self._steps / per_epoch)
        weights, fresh_rate = loss_weights(recipe), recipe.fine_tuning.new_output_learning_rate
        self._learner = Learner(
            network, settings, weights, self._steps, anchor, fresh_rate, rehearsal
        )
        self._checkpoint, self._next_save = checkpoint, time.monotonic() + CHECKPOINT_SECONDS
        self._position = Position()
        self._best: dict[str, Tensor] = {}

    def run(self, progress: TrainingProgress) -> Position:
        """Train to the end, and leave the network with the weights of its best epoch."""
        if self._checkpoint.exists():
            self._restore()
            progress.say(f"going on from step {self._position.step:,} of {self._steps:,}")
        for epoch, metrics in enumerate(self._position.history, 1):
            progress.epoch(epoch, self._epochs, metrics)
        resumed_at = self._position.step
        while not self._finished():
            self._train_epoch(progress)
            progress.epoch(len(self._position.history), self._epochs, self._position.history[-1])
        if self._position.step > resumed_at:
            self._save()
        self._learner.network.load_state_dict(self._best, strict=False)
        return self._position

    def _finished(self) -> bool:
        done = len(self._position.history)
        patience = math.ceil(self._recipe.training.patience * self._epochs)
        return done >= self._epochs or done - self._position.best_epoch >= patience

    def _train_epoch(self, progress: TrainingProgress) -> None:
        at, settings = self._position, self._recipe.training
        epoch = len(at.history)
        for batch in self._batches(epoch)[at.batch :]:
            if at.step >= (settings.max_steps or math.inf):
                break
            at.loss += self._learner.learn(self._examples, batch, at.step, epoch)
            at.step, at.batch = at.step + 1, at.batch + 1
            progress.step(at.step, self._steps)
            if time.monotonic() >= self._next_save:
                self._save()
        with self._learner.averaged():
            scores = {f"dev_{name}": value for name, value in self._judge().items()}
            key = f"dev_{settings.select}"
            # A tie goes to the later epoch, which has learned more of what the score leaves out.
            chooses = at.history and settings.select != "last"
            if not chooses or scores[key] >= at.history[at.best_epoch - 1][key]:
                at.best_epoch, self._best = epoch + 1, self._learner.copy_weights()
        at.history.append({"loss": at.loss / max(at.batch, 1), **scores})
        at.batch, at.loss = 0, 0.0

    def _save(self) -> None:
        started = time.monotonic()
        on_cuda = self._learner.network.device.type == "cuda"
        state: dict[str, Any] = {
            "position": asdict(self._position),
            "best": self._best,
            "learner": None if self._finished() else self._learner.state(),
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state() if on_cuda else None,
        }
        with appearing_whole(self._checkpoint) as draft:
            torch.save(state, draft)
        now = time.monotonic()
        self._next_save = now + max(CHECKPOINT_SECONDS, (now - started) / _CHECKPOINT_SHARE)

    def _restore(self) -> None:
        state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
        self._position, self._best = Position(**state["position"]), state["best"]
        if state["learner"]:
            self._learner.restore(state["learner"])
        torch.set_rng_state(state["random"])
        if state["cuda_random"] is not None and self._learner.network.device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_random"])
