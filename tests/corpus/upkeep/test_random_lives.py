"""Random sequences of all that can happen to a corpus, against a model of it in plain Python."""

import random
from itertools import count

import pytest

from tests.corpus.support import records


class Life:
    """Each record has an id and a text of its own, and may wander from one file to another."""

    def __init__(self, space, models, seed):
        self.space, self.models, self.random = space, models, random.Random(seed)
        self.numbers = count()
        # By file name: the ids in the inbox, and those that the corpus last read there.
        self.inbox, self.read = {}, {}
        self.deleted, self.model_of, self.keys, self.meanings = set(), {}, {}, {}

    def fresh(self, prefix, most=1):
        return [f"{prefix}{next(self.numbers)}" for _ in range(self.random.randint(1, most))]

    def save(self, name, ids):
        self.inbox[name] = ids
        self.space.write(name, *records(*ids), f"{{broken {next(self.numbers)}\n")

    def add(self):
        self.save(f"{self.fresh('file')[0]}.jsonl", self.fresh("d", 6))

    def edit(self):
        if self.inbox:
            name = self.random.choice(list(self.inbox))
            ids = [own for own in self.inbox[name] if self.random.random() < 0.7]
            ids += self.fresh("d", 2)
            self.random.shuffle(ids)
            self.save(name, ids)
            self.read.get(name, {})["edited"] = True

    def move(self):
        """Only of a file that is as it was read: an edited one would be a new source."""
        names = [name for name in self.inbox if not self.read.get(name, {}).get("edited")]
        if names:
            name, new = self.random.choice(names), f"{self.fresh('moved')[0]}.jsonl"
            (self.space.inbox / name).rename(self.space.inbox / new)
            self.inbox[new] = self.inbox.pop(name)
            if name in self.read:
                self.read[new] = self.read.pop(name)
            self.parse()

    def archive(self):
        if len(self.inbox) > 1:
            (self.space.inbox / (name := self.random.choice(list(self.inbox)))).unlink()
            del self.inbox[name]

    def parse(self):
        model, size = self.random.choice(list(self.models)), self.random.choice([None, 0.0001])
        self.space.parse(model=self.models[model], on_model_change="keep", shard_mb=size)
        for name, ids in self.inbox.items():
            if self.read.get(name, {"edited": True}).get("edited"):
                self.read[name] = {"ids": ids}
                self.model_of |= dict.fromkeys(ids, model)

    def delete(self):
        chosen = [own for own in self.live() if self.random.random() < 0.3]
        (file := self.space.folder / "ids").write_text("\n".join(chosen))
        assert self.space.command("delete", "--ids", file)["documents"] == len(chosen)
        self.deleted.update(chosen)

    def compact(self):
        self.space.command("compact")

    def reparse(self):
        model, digit = self.random.choice(list(self.models)), self.random.choice("0123456789")
        where = f"--where=right(doc_id, 1) >= '{digit}'"
        figures = self.space.command("reparse", "--model", self.models[model], where)
        chosen = [own for own in self.live() if own[-1] >= digit and self.model_of[own] != model]
        assert figures["documents"] == len(chosen)
        self.model_of |= dict.fromkeys(chosen, model)

    def live(self):
        return [
            own for file in self.read.values() for own in file["ids"] if own not in self.deleted
        ]

    def check(self):
        rows = self.space.rows()
        found = [(row["doc_id"], row["model"].split("-")[0]) for row in rows["documents"]]
        assert sorted(found) == sorted((own, self.model_of[own]) for own in self.live())
        assert len(rows["rejects"]) == len(self.read)
        for row in rows["documents"]:
            own, key = row["doc_id"], row["doc_key"]
            assert (self.keys.setdefault(own, key), self.meanings.setdefault(key, own)) == (
                key,
                own,
            )
            texts = [
                sentence["text"] for sentence in rows["sentences"] if sentence["doc_key"] == key
            ]
            assert "".join("".join(texts).split()) == f"Boat{own}left.Itwaslate."


@pytest.mark.parametrize("seed", range(6))
def test_a_corpus_is_what_its_model_says(space, other_model, seed):
    life = Life(space, {"tiny": space.model, "other": other_model}, seed)
    life.add()
    life.parse()
    steps = [life.add, life.edit, life.edit, life.move, life.archive, life.parse, life.parse]
    for step in life.random.choices([*steps, life.delete, life.compact, life.reparse], k=30):
        step()
        life.check()
