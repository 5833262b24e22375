"""The training loop. `Learner` takes optimiser steps; `Loop` runs epochs and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from arcmill.arrays import Offsets
from arcmill.errors import ArcmillError, UsageError
from arcmill.network.torch.devices import reduced_precision, to_device, with_filler
from arcmill.network.torch.model import Network
from arcmill.network.vocabularies import Role
from arcmill.storage.drafts import appearing_whole
from arcmill.training.parser.datasets import MAX_WORD_CHARS, NO_TARGET, Examples
from arcmill.training.parser.fine_tuning import Anchor, Rehearsal, all_scores
from arcmill.training.parser.muon import Muon
from arcmill.training.recipe import LoopRecipe, Recipe
from arcmill.training.targets import loss_weights
from arcmill.training.tracking import TrainingProgress


class Learner:
    """In fine-tuning, `anchor` is the original network, and new outputs learn at `fresh_rate`."""

    def __init__(
        self,
        network: Network,
        recipe: LoopRecipe,
        weights: Mapping[Role, float],
        steps: int,
        anchor: Anchor | None = None,
        fresh_rate: float = 0.0,
        rehearsal: Rehearsal | None = None,
    ) -> None:
        self._anchor, self._fresh_rate, self._rehearsal = anchor, fresh_rate, rehearsal
        self.network, self._recipe, self._weights, self._steps = network, recipe, weights, steps
        if network.transformer and not recipe.tune_transformer_embeddings:
            network.transformer.model.get_input_embeddings().requires_grad_(False)
        if network.transformer and recipe.frozen_transformer_layers:
            network.transformer.freeze(recipe.frozen_transformer_layers)
        if anchor and not recipe.learning_rate:
            if not anchor.fresh:
                raise UsageError("fine_tuning.learning_rate = 0 needs a new output to learn")
            for name, parameter in network.named_parameters():
                parameter.requires_grad_(name in anchor.fresh)
        self.trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._optimizer = self._new_optimizer()
        self._average = [p.detach().clone() for p in self.trained.values() if recipe.averaging]

    def learn(self, examples: Examples, batch: Offsets, step: int, epoch: int) -> float:
        """Take one optimiser step on the sentences in `batch`, and return the loss per word."""
        recipe, parameters = self._recipe, list(self.trained.values())
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * self._schedule(step, epoch)
        with self._precision():
            total, words = self._loss(examples, batch)
        if not total.isfinite():
            raise ArcmillError(f"the loss diverged at step {step}: lower training.learning_rate")
        self._optimizer.zero_grad()
        loss = total + self._drift(examples, batch, step)
        # The thesis sums the loss over a sentence, and its learning rate is meant for that.
        (loss / (len(batch) if recipe.batch_sentences else words)).backward()
        if recipe.clip:
            torch.nn.utils.clip_grad_norm_(parameters, recipe.clip)
        with self._precision():
            self._optimizer.step()
        if self._average:
            span = min(recipe.averaging * self._steps, 1 + step / 4)
            for average, parameter in zip(self._average, parameters, strict=True):
                average.lerp_(parameter.detach(), min(1 / span, 1))
        return total.item() / words

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Within the block, the network has the averaged weights, if there are any."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def state(self) -> dict[str, Any]:
        optimizer = self._optimizer.state_dict()
        return {"weights": self.copy_weights(), "optimizer": optimizer, "average": self._average}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.network.load_state_dict(state["weights"], strict=False)
        self._optimizer.load_state_dict(state["optimizer"])
        self._average = [tensor.to(self.network.device) for tensor in state["average"]]

    def copy_weights(self) -> dict[str, Tensor]:
        return {name: p.detach().to("cpu", copy=True) for name, p in self.trained.items()}

    def _precision(self) -> AbstractContextManager[Any]:
        if not self._recipe.bfloat16:
            return nullcontext()
        return reduced_precision(self.network.device, torch.bfloat16, cpu=True)

    def _loss(self, examples: Examples, batch: Offsets) -> tuple[Tensor, int]:
        network = self.network.train()
        if network.transformer:
            network.transformer.train(self._recipe.transformer_dropout)
        sentences, rows = examples.sentences.take(batch), examples.sentences.word_rows(batch)
        types, vectors = network.look_up(sentences, MAX_WORD_CHARS)
        lengths = with_filler(sentences.lengths) if self._recipe.bfloat16 else sentences.lengths
        states = network.encode(types, vectors, np.arange(lengths.sum()) % len(rows), lengths)
        total = states.new_zeros((), dtype=torch.float32)
        probabilities = self._anchor_targets(examples, batch)
        for role, weight in self._weights.items():
            if role not in network.outputs:
                continue
            outputs = network.outputs[role](states if weight else states.detach())
            for name, filled in outputs.items():
                scores = filled[: len(rows)] if self._recipe.bfloat16 else filled
                targets = to_device(examples.targets[name][rows], network.device).long()
                soft = examples.soft_targets(name, rows)
                loss = functional.cross_entropy(
                    scores,
                    targets if soft is None else to_device(soft, network.device),
                    ignore_index=NO_TARGET,
                    reduction="sum",
                    label_smoothing=self._recipe.label_smoothing,
                )
                if name in probabilities:
                    silent = targets == NO_TARGET
                    kept = (scores[silent], probabilities[name][silent])
                    loss = loss + functional.cross_entropy(*kept, reduction="sum")
                total = total + (weight or 1) * loss
        return total, len(rows)

    def _drift(self, examples: Examples, batch: Offsets, step: int) -> Tensor | float:
        """The rehearsal loss: how far the network is from the anchor on synthetic sentences."""
        if not (self._anchor and self._rehearsal):
            return 0.0
        sentences = self._rehearsal.like(examples.sentences.take(batch), step)
        probabilities = self._anchor.probabilities(sentences)
        # Dropout would count as drift, but cuDNN gives no gradients in evaluation mode.
        scores = all_scores(self.network.train(self.network.device.type == "cuda"), sentences)
        losses = [
            functional.cross_entropy(scores[name], target, reduction="sum")
            for name, target in probabilities.items()
        ]
        return self._rehearsal.weight * torch.stack(losses).sum()

    def _anchor_targets(self, examples: Examples, batch: Offsets) -> dict[str, Tensor]:
        """The anchor's label probabilities, if any word lacks a target for one of its outputs."""
        rows = examples.sentences.word_rows(batch)
        names = self._anchor.places if self._anchor else ()
        if self._anchor and any(
            (examples.targets[name][rows] == NO_TARGET).any() for name in names
        ):
            return self._anchor.probabilities(examples.sentences.take(batch))
        return {}

    def _new_optimizer(self) -> torch.optim.Optimizer:
        recipe = self._recipe
        rates = (recipe.learning_rate, recipe.transformer_learning_rate, self._fresh_rate)
        groups: list[dict[str, Any]] = [{"params": [], "peak": rate} for rate in rates]
        if with_muon := recipe.optimizer == "muon":
            groups.append({"params": [], "peak": recipe.learning_rate, "orthogonal": True})
        for name, parameter in self.trained.items():
            is_fresh = self._anchor and name in self._anchor.fresh
            if with_muon and name.startswith("encoder.") and parameter.ndim == 2:
                groups[-1]["params"].append(parameter)
            else:
                number = 2 if is_fresh else name.startswith("transformer.")
                groups[number]["params"].append(parameter)
        shared: dict[str, Any] = {"weight_decay": recipe.weight_decay, "fused": True}
        if recipe.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=recipe.momentum, **shared)
        return (Muon if with_muon else torch.optim.AdamW)(
            groups, betas=(recipe.momentum, 0.98), **shared
        )

    def _schedule(self, step: int, epoch: int) -> float:
        if self._recipe.schedule == "inverse":
            return 1 / (1 + self._recipe.decay * epoch)
        warmup = self._recipe.warmup * self._steps
        return max(min((step + 1) / (warmup + 1), (self._steps - step) / (self._steps - warmup)), 0)

    @torch.no_grad()
    def _swap(self) -> None:
        # By copying, since cuDNN keeps an LSTM's weights in one block of memory.
        for average, parameter in zip(self._average, self.trained.values(), strict=False):
            held = parameter.clone()
            parameter.copy_(average)
            average.copy_(held)


CHECKPOINT_SECONDS = 30.0
# A large network's checkpoints are saved less often, to take at most this share of the time.
_CHECKPOINT_SHARE = 0.02

Metrics = dict[str, float]


@dataclass
class LoopState:
    step: int = 0
    # The batches done in the current epoch, and their summed loss.
    batch: int = 0
    loss: float = 0.0
    best_epoch: int = 0
    history: list[Metrics] = field(default_factory=list)


class Loop:
    """`dev_scores` evaluates the network. `training.select` names one of its results."""

    def __init__(
        self,
        network: Network,
        examples: Examples,
        recipe: Recipe,
        dev_scores: Callable[[], Mapping[str, float]],
        checkpoint: Path,
        anchor: Anchor | None = None,
        rehearsal: Rehearsal | None = None,
    ) -> None:
        self._examples, self._recipe, self._dev_scores = examples, recipe, dev_scores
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
        self._state = LoopState()
        self._best: dict[str, Tensor] = {}

    def run(self, progress: TrainingProgress) -> int:
        """Train to the end, leave the best weights in the network, and return their epoch."""
        if self._checkpoint.exists():
            self._restore()
            progress.say(f"going on from step {self._state.step:,} of {self._steps:,}")
        for epoch, metrics in enumerate(self._state.history, 1):
            progress.epoch(epoch, self._epochs, metrics)
        resumed_at = self._state.step
        while not self._finished():
            self._train_epoch(progress)
            progress.epoch(len(self._state.history), self._epochs, self._state.history[-1])
        if self._state.step > resumed_at:
            self._save()
        self._learner.network.load_state_dict(self._best, strict=False)
        return self._state.best_epoch

    def _finished(self) -> bool:
        done = len(self._state.history)
        patience = math.ceil(self._recipe.training.patience * self._epochs)
        return done >= self._epochs or done - self._state.best_epoch >= patience

    def _train_epoch(self, progress: TrainingProgress) -> None:
        at, settings = self._state, self._recipe.training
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
            scores = {f"dev_{name}": value for name, value in self._dev_scores().items()}
            key = f"dev_{settings.select}"
            # A tie goes to the later epoch, which has trained longer on the unscored outputs.
            chooses = at.history and settings.select != "last"
            if not chooses or scores[key] >= at.history[at.best_epoch - 1][key]:
                at.best_epoch, self._best = epoch + 1, self._learner.copy_weights()
        at.history.append({"loss": at.loss / max(at.batch, 1), **scores})
        at.batch, at.loss = 0, 0.0

    def _save(self) -> None:
        started = time.monotonic()
        on_cuda = self._learner.network.device.type == "cuda"
        state: dict[str, Any] = {
            "state": asdict(self._state),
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
        self._state, self._best = LoopState(**state["state"]), state["best"]
        if state["learner"]:
            self._learner.restore(state["learner"])
        torch.set_rng_state(state["random"])
        if state["cuda_random"] is not None and self._learner.network.device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_random"])
