"""`arcmill evaluate`."""

import json
from typing import Annotated, Any, Literal

import typer

from arcmill.errors import ArcmillError, UsageError

app = typer.Typer()

Engine = Annotated[
    Literal["udpipe", "network"] | None, typer.Option(help="By default, the model's own.")
]


@app.command()
def evaluate(
    gold: Annotated[str, typer.Argument(help="A treebank, graphs in SDP, or words with IOB tags.")],
    model: Annotated[str, typer.Option(help="A name, a folder, a URL or models:/...")] = "en",
    gold_words: Annotated[
        bool, typer.Option("--gold-words", help="Start from gold words, not from raw text.")
    ] = False,
    gold_tags: Annotated[
        bool, typer.Option("--gold-tags", help="Start from gold words with their tags.")
    ] = False,
    trees: Annotated[
        str | None, typer.Option(metavar="FILE", help="Bracketed trees, to score constituents.")
    ] = None,
    rules: Annotated[
        Literal["collins", "spmrl"], typer.Option(help="EVALB's parameters for --trees.")
    ] = "collins",
    punctuation: Annotated[bool, typer.Option(help="Count punctuation in UAS and LAS.")] = True,
    details: Annotated[
        bool, typer.Option("--details", help="Add scores by relation, length and confidence.")
    ] = False,
    decoding: Annotated[
        Literal["exact", "greedy"] | None, typer.Option(help="By default, the model's own.")
    ] = None,
    segmenter: Engine = None,
    tagger: Engine = None,
    udpipe: Annotated[str | None, typer.Option(metavar="FILE", help="A UDPipe model.")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    precision: Annotated[
        Literal["int8", "float32"] | None, typer.Option(help="The arithmetic on a CPU.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Score a model on a treebank by the CoNLL 2018 rules, from raw text by default."""
    from arcmill import evaluation
    from arcmill.cli.reports import figure_table, print_tables, score_table
    from arcmill.models.loaded import LoadedModel
    from arcmill.models.options import ParserOptions
    from arcmill.training.data import with_trees
    from arcmill.trees.breakdown import breakdown
    from arcmill.trees.files import read_text
    from arcmill.trees.iob import as_conllu, is_iob
    from arcmill.trees.scoring import score_entities
    from arcmill.trees.sentences import has_trees
    from arcmill.trees.treebank import parse_gold, parse_treebank

    chosen = {"segmenter": segmenter, "tagger": tagger, "udpipe": udpipe, "precision": precision}
    values = {name: value for name, value in chosen.items() if value}
    options = ParserOptions.checked({"model": model, "device": device, **values}, "evaluate")
    parser, text = LoadedModel(options, decoding=decoding), read_text(gold)
    if only_entities := is_iob(text):
        if trees or gold_tags:
            raise UsageError(f"--trees and --gold-tags need a treebank, and {gold} has no trees")
        treebank = parse_treebank(as_conllu([(gold, text)]), gold, require_trees=False)
    else:
        treebank = parse_gold(text, gold)
    if trees:
        if not parser.config.constituency:
            raise ArcmillError(f"--trees: the model '{model}' has no constituency output")
        treebank = with_trees(treebank, trees)
    given: evaluation.Given = "tags" if gold_tags else "words" if gold_words else "text"
    result = evaluation.evaluate(parser, treebank, given, punctuation=punctuation, rules=rules)
    by_label = {}
    if "entities" in result.scores:
        by_label = score_entities(treebank.sentences, result.parsed)[1]
    elif only_entities:
        raise ArcmillError(f"{gold} has only entities, and the model '{model}' finds none")
    if not result.scores:
        raise ArcmillError(f"{gold} has no trees, and no graphs that the model '{model}' can find")
    scores = {name: score.as_dict() for name, score in result.scores.items()}
    figures: dict[str, Any] = {"model": parser.model_id, "given": given, **scores}
    if by_label:
        figures["by_entity"] = {label: score.as_dict() for label, score in by_label.items()}
    if not has_trees(treebank.sentences):
        if as_json:
            print(json.dumps(figures))
        else:
            print_tables(score_table("measure", result.scores | by_label))
        return
    parts = breakdown(treebank.sentences, result.parsed, punctuation=punctuation)
    bands = evaluation.accuracy_by_confidence(treebank.sentences, result.parsed)
    if as_json:
        by_confidence = [band._asdict() for band in bands]
        print(json.dumps({**figures, **parts.as_dict(), "by_confidence": by_confidence}))
        return
    non_projective = {
        "non-projective sentences": parts.non_projective_sentences,
        "non-projective arcs": parts.non_projective_arcs,
    }
    print_tables(score_table("measure", result.scores | non_projective))
    print(f"\nrepaired words: {parts.repaired:.2f}%")
    if details:
        rows = (
            (f"{b.low:.2f} to {b.high:.2f}", f"{b.share:.2f}", f"{b.uas:.2f}", f"{b.las:.2f}")
            for b in bands
        )
        print()
        print_tables(
            score_table("relation", parts.by_relation),
            score_table("arc length", parts.by_length),
            score_table("entity", by_label),
            figure_table(["confidence"], ["words %", "UAS", "LAS"], rows),
        )
