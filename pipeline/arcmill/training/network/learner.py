"""One step of learning: the loss over every output, the optimiser, and the average of weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from arcmill.arrays import Offsets
from arcmill.errors import ArcmillError, UsageError
from arcmill.network.torch.devices import to_device
from arcmill.network.torch.model import Network
from arcmill.network.vocabularies import Role
from arcmill.training.loop_recipe import LoopRecipe
from arcmill.training.network.anchor import Anchor, all_scores
from arcmill.training.network.examples import MAX_WORD_CHARS, NO_TARGET, Examples
from arcmill.training.network.rehearsal import Rehearsal


class Learner:
    """With an `anchor`, the outputs that it lacks learn at `fresh_rate`."""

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
        """Take a step, counted from 0, on the sentences in `batch`. Gives the loss a word."""
        recipe, parameters = self._recipe, list(self.trained.values())
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * self._schedule(step, epoch)
        total, words = self._loss(examples, batch)
        if not total.isfinite():
            raise ArcmillError(f"the loss diverged at step {step}: lower training.learning_rate")
        self._optimizer.zero_grad()
        loss = total + self._drift(examples, batch, step)
        # The thesis sums the loss over a sentence, and its learning rate is meant for that.
        (loss / (len(batch) if recipe.batch_sentences else words)).backward()
        if recipe.clip:
            torch.nn.utils.clip_grad_norm_(parameters, recipe.clip)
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

    def _loss(self, examples: Examples, batch: Offsets) -> tuple[Tensor, int]:
        network = self.network.train()
        if network.transformer:
            network.transformer.train(self._recipe.transformer_dropout)
        sentences, rows = examples.sentences.take(batch), examples.sentences.word_rows(batch)
        types, vectors = network.look_up(sentences, MAX_WORD_CHARS)
        states = network.encode(types, vectors, np.arange(len(rows)), sentences.lengths)
        total = states.new_zeros(())
        opinions = self._opinions(examples, batch)
        for role, weight in self._weights.items():
            if role not in network.outputs:
                continue
            for name, scores in network.outputs[role](
                states if weight else states.detach()
            ).items():
                targets = to_device(examples.targets[name][rows], network.device).long()
                loss = functional.cross_entropy(
                    scores,
                    targets,
                    ignore_index=NO_TARGET,
                    reduction="sum",
                    label_smoothing=self._recipe.label_smoothing,
                )
                if name in opinions:
                    silent = targets == NO_TARGET
                    kept = (scores[silent], opinions[name][silent])
                    loss = loss + functional.cross_entropy(*kept, reduction="sum")
                total = total + (weight or 1) * loss
        return total, len(rows)

    def _drift(self, examples: Examples, batch: Offsets, step: int) -> Tensor | float:
        """How far the network is from the anchor on made-up sentences."""
        if not (self._anchor and self._rehearsal):
            return 0.0
        sentences = self._rehearsal.like(examples.sentences.take(batch), step)
        opinions = self._anchor.opinions(sentences)
        # Dropout would count as drift, but cuDNN gives no gradients in evaluation mode.
        scores = all_scores(self.network.train(self.network.device.type == "cuda"), sentences)
        losses = [
            functional.cross_entropy(scores[name], opinion, reduction="sum")
            for name, opinion in opinions.items()
        ]
        return self._rehearsal.weight * torch.stack(losses).sum()

    def _opinions(self, examples: Examples, batch: Offsets) -> dict[str, Tensor]:
        """The anchor's, if some word lacks a target that it can stand in for."""
        rows = examples.sentences.word_rows(batch)
        names = self._anchor.places if self._anchor else ()
        if self._anchor and any(
            (examples.targets[name][rows] == NO_TARGET).any() for name in names
        ):
            return self._anchor.opinions(examples.sentences.take(batch))
        return {}

    def _new_optimizer(self) -> torch.optim.Optimizer:
        recipe = self._recipe
        rates = (recipe.learning_rate, recipe.transformer_learning_rate, self._fresh_rate)
        groups: list[dict[str, Any]] = [{"params": [], "peak": rate} for rate in rates]
        for name, parameter in self.trained.items():
            is_fresh = self._anchor and name in self._anchor.fresh
            groups[2 if is_fresh else name.startswith("transformer.")]["params"].append(parameter)
        shared: dict[str, Any] = {"weight_decay": recipe.weight_decay, "fused": True}
        if recipe.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=recipe.momentum, **shared)
        return torch.optim.AdamW(groups, betas=(recipe.momentum, 0.98), **shared)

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
