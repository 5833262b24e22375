"""What the shipped languages learn from holds nothing that they are scored on."""

import json
from unittest.mock import Mock

from shipping import conllu, prose
from shipping.languages import korean, treebanks
from shipping.texts import TextSource, gather_texts


def sentences(numbers):
    return "".join(
        f"# text = w{n}\n1\tw{n}\tw\tX\tXPOS\t_\t0\troot\t0:root\t_\n\n" for n in numbers
    )


def test_splits_share_no_sentence(tmp_path, monkeypatch):
    (tmp_path / "xx_one-ud-dev.conllu").write_text(sentences(range(100)))
    (tmp_path / "xx_one-ud-test.conllu").write_text(sentences([0, 100]))
    one = treebanks.Treebank("One", "xx_one", "CC0")
    monkeypatch.setattr(treebanks, "TREEBANKS", {"xx": (one,)})
    monkeypatch.setattr(treebanks, "RELATIVES", {})
    monkeypatch.chdir(tmp_path)
    treebanks.write_splits(tmp_path)
    train, dev, test = (set(conllu.read_blocks(one.file(s))) for s in ("train", "dev", "test"))
    assert (len(train), len(dev), len(test), len(train | dev | test)) == (89, 10, 2, 101)
    assert "XPOS" not in "".join(train)


def test_a_paragraph_that_repeats_held_out_text_is_left_out(tmp_path):
    kept = ["Der Hafen liegt im Nebel.", "港は霧に包まれている。"]
    held_out = ["eins zwei drei vier fünf sechs sieben acht", "船は明日の朝に港を出る"]
    lines = "\n".join([*kept, f"Null, {held_out[0].title()}!", f"その{held_out[1]}。"])
    repository = Mock(paths=lambda files: [files], read=lambda path: lines.encode())
    source = TextSource("news", repository, "file", prose.lines, 1000, "")
    gather_texts([source], held_out, tmp_path / "texts.jsonl")
    assert json.loads((tmp_path / "texts.jsonl").read_bytes())["text"].split("\n\n") == kept


def test_old_korean_trees_get_todays_conventions():
    old = """\
1 어제 _ NOUN _ _ 5 advmod _ _
2 학교의 _ NOUN _ _ 3 det:poss _ _
3 교장 _ NOUN _ _ 4 appos _ _
4 김씨가 _ NOUN _ _ 5 nsubj _ NER=B-PER
5 왔다 _ VERB _ _ 0 root _ _""".replace(" ", "\t")
    (new,) = korean.updated([old])
    rows = [line.split("\t") for line in new.splitlines() if line[0] != "#"]
    arcs = [f"{row[6]} {row[7]}" for row in rows]
    assert arcs == ["5 obl", "3 nmod:poss", "5 nsubj", "3 appos", "0 root"]
    assert rows[3][9] == "NER=B-PER"
