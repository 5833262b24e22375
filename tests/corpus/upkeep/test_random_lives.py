"""Random sequences of all that can happen to a corpus, against a model of it in plain Python."""

import gzip
import json
import random
from dataclasses import dataclass, field
from itertools import count

import pytest

from arcmill.corpus.plan import partitions
from tests.corpus.support import records

OPTIONS = {"where": ["consent=yes"], "id_field": "uid"}


@dataclass(eq=False)
class File:
    ids: list
    content: bytes
    # The ids that the corpus last read in it, and the content that it had then.
    read: list = field(default_factory=list)
    known: bytes | None = None


class Life:
    """Each record has an id and a text of its own. Those whose id starts with x lack consent."""

    def __init__(self, space, models, seed):
        self.space, self.models, self.random = space, models, random.Random(seed)
        self.numbers, self.model = count(), None
        # The files of the inbox by name, and every file that there ever was.
        self.inbox, self.files = {}, []
        self.deleted, self.model_of, self.keys, self.meanings = set(), {}, {}, {}
        self.removed = 0

    def fresh(self, most=1):
        prefixes = self.random.choices("ddddx", k=self.random.randint(1, most))
        return [f"{prefix}{next(self.numbers)}" for prefix in prefixes]

    def lines(self, ids):
        found = (
            {"uid": own, "consent": "no" if own[0] == "x" else "yes", "text": record["text"]}
            for own, record in zip(ids, records(*ids), strict=True)
        )
        return "".join(json.dumps(record) + "\n" for record in found).encode()

    def save(self, name, file):
        self.inbox[name] = file
        self.space.write(name, gzip.compress(file.content) if ".gz" in name else file.content)

    def rewrite(self, name, ids):
        file = self.inbox[name]
        file.ids, file.content = ids, f"{{broken {next(self.numbers)}\n".encode() + self.lines(ids)
        self.save(name, file)

    def pick(self, recognisable=False):
        """A file that was edited and then moved has nothing left to be known by."""
        names = [
            name
            for name, file in self.inbox.items()
            if not recognisable or file.content.startswith(file.known or b"")
        ]
        return self.random.choice(names) if names else None

    def add(self, name=None):
        name = name or f"file{next(self.numbers)}.jsonl"
        self.files.append(self.inbox.setdefault(name, File([], b"")))
        self.rewrite(name, self.fresh(14))

    def append(self):
        if name := self.pick():
            file, ids = self.inbox[name], self.fresh(3)
            file.ids, file.content = file.ids + ids, file.content + self.lines(ids)
            self.save(name, file)

    def edit(self):
        if name := self.pick():
            ids = [own for own in self.inbox[name].ids if self.random.random() < 0.9] + self.fresh(
                2
            )
            self.rewrite(name, self.random.sample(ids, len(ids)))

    def truncate(self):
        if name := self.pick():
            ids = self.inbox[name].ids
            self.rewrite(name, ids[: self.random.randint(0, len(ids))])

    def rename(self, new_name):
        if name := self.pick(recognisable=True):
            (self.space.inbox / name).unlink()
            self.save(new_name(name), self.inbox.pop(name))
            if self.random.random() < 0.5:
                self.inbox.get(name) or self.add(name)
            self.parse()

    def rotate(self):
        self.rename(lambda name: f"old{next(self.numbers)}.{name}")

    def compress(self):
        self.rename(lambda name: f"z{next(self.numbers)}.jsonl" + ".gz" * (".gz" not in name))

    def archive(self):
        if len(self.inbox) > 1:
            (self.space.inbox / (name := self.pick())).unlink()
            del self.inbox[name]

    def parse(self):
        options = {"shard_mb": self.random.choice([None, 0.0003]), "on_model_change": "keep"}
        if not self.model or self.random.random() < 0.4:
            self.model = self.random.choice(list(self.models))
            options |= {"model": self.models[self.model], **OPTIONS}
        replace = self.random.random() < 0.3
        summary = self.space.rerun(**options, on_overwrite="replace" if replace else None)
        held, removed = set(), 0
        for name, file in self.inbox.items():
            had = self.live([file])
            lost = len(set(had) - set(file.ids))
            if 10 * lost > len(had) and not replace:
                held.add(name)
            elif file.known != file.content:
                self.model_of |= dict.fromkeys(set(file.ids) - set(file.read), self.model)
                file.read, file.known, removed = file.ids, file.content, removed + lost
        assert {fault.source.rpartition("/")[2] for fault in summary.run.faults} == held
        assert summary.figures()["removed"] == removed
        self.removed += removed

    def delete(self):
        known = [own for file in self.files for own in {*file.ids, *file.read}]
        chosen = [own for own in sorted(known) if self.random.random() < 0.2]
        (file := self.space.folder / "ids").write_text("\n".join(chosen))
        figures = self.space.command("delete", "--ids", file)
        assert figures["documents"] == len(set(chosen) & set(self.live()))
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

    def live(self, files=None):
        read = (own for file in files or self.files for own in file.read)
        return [own for own in read if own not in self.deleted and own[0] != "x"]

    def check(self):
        rows, counts = self.space.rows(), self.space.command("status")
        found = [(row["doc_id"], row["model"].split("-")[0]) for row in rows["documents"]]
        assert sorted(found) == sorted((own, self.model_of[own]) for own in self.live())
        read = [own for file in self.files for own in file.read]
        assert len(rows["rejects"]) == sum(file.known is not None for file in self.files)
        assert counts["filtered"] == sum(own[0] == "x" for own in read)
        assert counts["deleted"] == sum(own[0] != "x" for own in read if own in self.deleted)
        assert counts["removed"] == self.removed
        for row in rows["documents"]:
            own, key = row["doc_id"], row["doc_key"]
            assert self.keys.setdefault(own, key) == key
            assert self.meanings.setdefault(key, own) == own
            texts = [each["text"] for each in rows["sentences"] if each["doc_key"] == key]
            assert "".join("".join(texts).split()) == f"Boat{own}left.Itwaslate."


@pytest.mark.parametrize("seed", range(6))
def test_a_corpus_is_what_its_model_says(space, other_model, monkeypatch, seed):
    if seed == 0:
        monkeypatch.setattr(partitions, "PARTITION_ROWS", 12)
    life = Life(space, {"tiny": space.model, "other": other_model}, seed)
    life.add()
    life.parse()
    changes = [life.add, life.append, life.append, life.edit, life.truncate, life.archive]
    commands = [life.rotate, life.compress, life.delete, life.compact, life.reparse]
    for step in life.random.choices([*changes, *commands, *[life.parse] * 3], k=36):
        step()
        if step not in changes:
            life.check()
