"""What a network knows by name: the entries of its embeddings and the labels of its outputs."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, Self, cast

import orjson

# Auxiliary outputs serve only training.
Role = Literal["dependency", "constituency", "graph", "tags", "entities", "auxiliary"]
Label = tuple[str | None, ...]


@dataclass(frozen=True)
class Output:
    """One softmax. A label holds a value for each of the word `columns` that it predicts."""

    role: Role
    columns: tuple[str, ...]
    labels: tuple[Label, ...]

    @property
    def name(self) -> str:
        return "+".join(self.columns)

    @property
    def strings(self) -> tuple[tuple[str, ...], ...]:
        """The labels of a tree output, none of whose values is null."""
        return cast(tuple[tuple[str, ...], ...], self.labels)


@dataclass(frozen=True)
class Vocabularies:
    inputs: dict[str, list[str]]
    outputs: tuple[Output, ...]
    # The lemma scripts of the treebank's forms, which predicted ones are checked against.
    lexicon: dict[str, list[str]] = field(default_factory=dict)
    strict_lemmas: bool = False

    def save(self, path: Path) -> None:
        path.write_bytes(orjson.dumps(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = orjson.loads(path.read_bytes())
        outputs = (
            Output(output["role"], tuple(output["columns"]), tuple(map(tuple, output["labels"])))
            for output in stored["outputs"]
        )
        known = {item.name: stored[item.name] for item in fields(cls) if item.name in stored}
        known["outputs"] = tuple(outputs)
        return cls(**known)
