"""What a network is to learn: each word's labels as string columns, and the outputs for them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from arcmill.encodings import constituency
from arcmill.encodings.codec import Codec
from arcmill.encodings.graph_codec import RELATIONS, GraphCodec
from arcmill.encodings.lemmas import script_for
from arcmill.errors import UsageError
from arcmill.network.batching import BOUNDARIES
from arcmill.network.vocabularies import Label, Output, Role
from arcmill.training.recipe import Recipe
from arcmill.trees.columns import count_rows, map_distinct
from arcmill.trees.entities import OUTSIDE, entity_runs
from arcmill.trees.graphs import has_deps
from arcmill.trees.sentences import TAG_COLUMNS, Sentences, has_trees

# Here a null is a label like any other. Elsewhere it means that the word has no label.
_NULL_IS_A_LABEL = (("xpos",), ("feats",))


def label_words(trees: Sentences, recipe: Recipe) -> Sentences:
    """`trees` with the encoding's parts, and `lemma` as an edit script."""
    labels = Codec(recipe.encoding).encode(trees) if has_trees(trees) else {}
    labels["lemma"] = map_distinct(script_for, trees.words["form"], trees.words["lemma"])
    if recipe.constituency and "tree" in trees.info:
        labels |= constituency.encode(trees, recipe.constituency.encoding)
    if recipe.graph and has_deps(trees):
        labels |= GraphCodec(recipe.graph).encode(trees)
    labelled = trees.with_words(**labels)
    # A column that is empty throughout was not annotated, and must not teach that it is empty.
    return labelled.without_words(*(n for n in TAG_COLUMNS if not labelled.has_values(n)))


def choose_outputs(
    labelled: Sentences, auxiliary: Sentences | None, recipe: Recipe, more: Iterable[Sentences] = ()
) -> list[Output]:
    """An output for each task, with the labels that the treebank, or one of `more`, gives it."""
    treebanks = [labelled, *more]
    parts = Codec(recipe.encoding).parts
    by_tasks = {1: [(*parts, "deprel")], 2: [parts, ("deprel",)], 3: _each(*parts, "deprel")}
    # A network that reads UDPipe's tags is never asked for its own.
    unused = recipe.network.tags and not recipe.tags.weight
    tags = [column for column in TAG_COLUMNS if column in labelled.words and not unused]
    groups: list[tuple[Role, Sequence[Sentences], list[tuple[str, ...]]]] = [
        ("dependency", treebanks, by_tasks[recipe.dependency.tasks] if has_trees(labelled) else []),
        ("tags", treebanks, _each(*tags)),
    ]
    if recipe.constituency:
        columns = constituency.parts(recipe.constituency.encoding)
        joint = recipe.constituency.tasks == 1
        groups.append(("constituency", treebanks, [columns] if joint else _each(*columns)))
    if recipe.graph and RELATIONS in labelled.words:
        groups.append(("graph", treebanks, _each(*GraphCodec(recipe.graph).columns)))
    if recipe.auxiliary and auxiliary is not None:
        groups.append(("auxiliary", [auxiliary], _each(*recipe.auxiliary.tasks.values())))
    return [
        Output(role, task, _labels(sources, task, recipe))
        for role, sources, tasks in groups
        for task in tasks
    ]


def entity_outputs(datasets: Iterable[Sentences], recipe: Recipe) -> list[Output]:
    """The output for entities, if any of the `datasets` has one."""
    runs = (entity_runs(sentences) for sentences in datasets)
    kinds = {label for each in runs for label in each.labels.unique().to_pylist()}
    tags = [OUTSIDE, *(f"{prefix}-{kind}" for kind in kinds for prefix in "BI")]
    tags += BOUNDARIES if recipe.network.boundaries else ()
    return [Output("entities", ("entity",), in_order((tag,) for tag in tags))] if kinds else []


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    return tuple(sorted(labels, key=lambda label: [value or "" for value in label]))


def loss_weights(recipe: Recipe) -> dict[Role, float]:
    """A fine-tuned model may have outputs that the recipe has no section for."""
    return {
        "dependency": recipe.dependency.weight,
        "tags": recipe.tags.weight,
        "constituency": recipe.constituency.weight if recipe.constituency else 1,
        "graph": recipe.graph.weight if recipe.graph else 1,
        "entities": recipe.entities.weight,
        "auxiliary": recipe.auxiliary.weight if recipe.auxiliary else 0,
    }


def check_tags(trees: Sentences, recipe: Recipe) -> None:
    """Refuse a recipe that reads tags which the treebank lacks."""
    read = {
        "encoding.tags": Codec(recipe.encoding).tag_column,
        "network.tags.column": recipe.network.tags.column if recipe.network.tags else None,
    }
    for key, column in read.items():
        if column and not trees.has_values(column):
            raise UsageError(f"{key} = '{column}', but the treebank has no {column.upper()}")


def _each(*columns: str) -> list[tuple[str, ...]]:
    return [(column,) for column in columns]


def count_labels(sources: Iterable[Sentences], columns: Sequence[str]) -> Counter[Label]:
    """Over those of the `sources` that have the columns."""
    counts = Counter[Label]()
    for sentences in sources:
        if set(columns) <= set(sentences.words):
            counts += count_rows([sentences.words[column] for column in columns])
    return counts


def _labels(
    sources: Sequence[Sentences], columns: tuple[str, ...], recipe: Recipe
) -> tuple[Label, ...]:
    counts = count_labels(sources, columns)
    if columns not in _NULL_IS_A_LABEL:
        counts = Counter({label: count for label, count in counts.items() if None not in label})
    floor = min(recipe.tags.min_lemma_count, max(counts.values())) if columns == ("lemma",) else 1
    labels = [label for label, count in counts.items() if count >= floor]
    if recipe.network.boundaries:
        labels += [(symbol,) * len(columns) for symbol in BOUNDARIES]
    return in_order(labels)
