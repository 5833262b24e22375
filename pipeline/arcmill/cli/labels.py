"""Commands for encodings: encode, decode and analyze."""

import json
from dataclasses import asdict
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from arcmill.cli.common import FiguresAsJson, check_ending, tell
from arcmill.errors import ArcmillError, UsageError, require_extra

if TYPE_CHECKING:
    from arcmill.encodings.codec import Codec
    from arcmill.trees.sentences import Sentences

app = typer.Typer()

PLOT_FORMATS = ("png", "svg", "pdf")

EncodingName = Annotated[
    str, typer.Option(metavar="NAME", help="Such as 4bit, hexa, brackets or rel-pos.")
]
Tags = Annotated[
    Literal["upos", "xpos"], typer.Option(help="The tags that rel-pos counts by and the TSV holds.")
]
Lift = Annotated[
    bool, typer.Option("--lift", help="Lift crossing arcs, and record that in the relations.")
]
Out = Annotated[str | None, typer.Option(metavar="FILE", help="Write here, not to stdout.")]


@app.command()
def encode(
    file: Annotated[str, typer.Argument(help="A treebank in CoNLL-U.")],
    encoding: EncodingName = "4bit",
    tags: Tags = "upos",
    lift: Lift = False,
    joined: Annotated[
        bool, typer.Option("--joined", help="One column of labels, for a tagger with one output.")
    ] = False,
    out: Out = None,
) -> None:
    """Write a treebank as a TSV of labels: form, tag, label and relation, a word a line."""
    check_ending(out, "tsv")
    codec = _codec(encoding, tags, lift)

    from arcmill.analytics.output import write_text
    from arcmill.encodings.lifting import MARK
    from arcmill.encodings.statistics import lost_arcs
    from arcmill.encodings.tsv import tsv_blocks
    from arcmill.trees.treebank import read_treebank

    trees = read_treebank(file).sentences
    labelled = trees.with_words(**codec.encode(trees))
    write_text(tsv_blocks(labelled, codec, joined=joined), out)
    if lost := lost_arcs(labelled, codec):
        tell(f"{lost:,} of {trees.word_count:,} heads will not come back from these labels")
    if any(MARK in relation for relation in trees.words["deprel"].unique().to_pylist()):
        tell(f"some relations hold '{MARK}', the mark of a lifted arc: decode with --no-lift")


@app.command()
def decode(
    file: Annotated[str, typer.Argument(help="A TSV of labels, laid out as `encode` writes it.")],
    encoding: EncodingName = "4bit",
    tags: Tags = "upos",
    lift: Annotated[bool, typer.Option(help="Undo the lifts that relations record.")] = True,
    onto: Annotated[
        str | None,
        typer.Option(metavar="CONLLU", help="Put the trees in a copy of this file's sentences."),
    ] = None,
    out: Out = None,
) -> None:
    """Turn a TSV of labels into CoNLL-U. Any labels give trees; malformed ones are counted."""
    check_ending(out, "conllu")
    codec = _codec(encoding, tags, lift)

    import numpy as np

    from arcmill.analytics.output import write_text
    from arcmill.encodings.tsv import parse_tsv
    from arcmill.trees.files import read_text, split_lines
    from arcmill.trees.writing import conllu_blocks

    labelled = parse_tsv(split_lines(read_text(file)), codec, file)
    trees = codec.decode(labelled)
    if onto is None:
        written = trees.with_info(sent_id=np.arange(1, len(trees) + 1))
    else:
        written = _onto(trees, file, onto)
    write_text(conllu_blocks(written), out)
    malformed = np.asarray(labelled.words["line"])[codec.malformed(labelled)]
    tell(
        f"sentences: {len(trees):,}, words: {trees.word_count:,}, "
        f"repaired heads: {trees.words['repaired'].true_count:,}, "
        f"malformed labels: {len(malformed):,}"
        + "".join(f" (the first, on line {line}, is no {encoding} label)" for line in malformed[:1])
    )


@app.command()
def analyze(
    train: Annotated[str, typer.Argument(help="A treebank in CoNLL-U, or its train split.")],
    dev: Annotated[str | None, typer.Option(metavar="FILE", help="Its labels count too.")] = None,
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Count the labels that only this has.")
    ] = None,
    encodings: Annotated[
        list[str] | None,
        typer.Option("--encoding", metavar="NAME", help="Repeatable. Left out, every encoding."),
    ] = None,
    tags: Tags = "upos",
    lift: Lift = False,
    plot: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also draw plots, as .png, .svg or .pdf.")
    ] = None,
    as_json: FiguresAsJson = False,
) -> None:
    """Measure a treebank's crossing arcs, and each encoding's coverage and labels."""
    from arcmill.analytics.output import open_output
    from arcmill.cli.reports import draw_plots, print_analysis
    from arcmill.encodings import statistics
    from arcmill.encodings.config import encoding_names
    from arcmill.trees.treebank import read_treebank

    image_format = PurePath(plot or "").suffix.removeprefix(".").lower()
    if plot is not None:
        if image_format not in PLOT_FORMATS:
            raise UsageError(f"--plot: {plot} must end in one of .{', .'.join(PLOT_FORMATS)}")
        require_extra("matplotlib", "plot")
    codecs = [_codec(name, tags, lift) for name in encodings or encoding_names()]
    files = {"train": train, "dev": dev, "test": test}
    splits = {
        name: read_treebank(path, allow_empty=False).sentences
        for name, path in files.items()
        if path is not None
    }
    analysis = statistics.analyze(splits, codecs)
    if as_json:
        print(json.dumps(asdict(analysis)))
    else:
        print_analysis(analysis)
    if plot is not None:
        with open_output(plot) as image:
            image.write(draw_plots(analysis, image_format))


def _codec(name: str, tags: str, lift: bool) -> "Codec":
    from arcmill.encodings.codec import Codec
    from arcmill.encodings.config import EncodingConfig

    return Codec(EncodingConfig.checked({"name": name, "tags": tags, "lift": lift}, "--encoding"))


def _onto(trees: "Sentences", source: str, path: str) -> "Sentences":
    """The sentences of the CoNLL-U file at `path`, with the heads and relations of `trees`."""
    from arcmill.trees.treebank import read_treebank

    original = read_treebank(path, require_trees=False).sentences
    for index, (ours, theirs) in enumerate(zip(trees.lengths, original.lengths, strict=False)):
        if ours != theirs:
            raise ArcmillError(
                f"{source}, line {trees.words['line'][int(trees.offsets[index])]}: sentence "
                f"{index + 1} has {ours} words, but {theirs} in {path}"
            )
    if len(trees) != len(original):
        raise ArcmillError(f"{source} has {len(trees)} sentences, but {path} has {len(original)}")
    return original.with_words(head=trees.words["head"], deprel=trees.words["deprel"])
