"""Tables and plots of figures, for the commands that train, score and analyze."""

from collections.abc import Iterable, Mapping
from io import BytesIO
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    from arcmill.encodings.statistics import Analysis
    from arcmill.trees.scoring import Score


def print_tables(*tables: Table) -> None:
    """Print the tables that have rows, with a blank line between them."""
    console = Console(markup=False, highlight=False, emoji=False)
    # Squeezed into a narrow terminal, a table would lose digits.
    console.width = max(console.width, 100)
    for number, table in enumerate(table for table in tables if table.rows):
        console.line(min(number, 1))
        console.print(table)


def figure_table(
    names: Iterable[str], figures: Iterable[str], rows: Iterable[Iterable[str]], title: str = ""
) -> Table:
    """A table with left-aligned `names` columns, then right-aligned `figures` columns."""
    columns = [Column(header, overflow="fold") for header in names]
    columns += [Column(header, justify="right") for header in figures]
    table = Table(*columns, title=title, title_justify="left", box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table


def score_table(title: str, scores: Mapping[str, "Score"]) -> Table:
    rows = (
        (name, f"{each.precision:.2f}", f"{each.recall:.2f}", f"{each.f1:.2f}", f"{each.gold:,}")
        for name, each in scores.items()
    )
    return figure_table([title], ["precision", "recall", "F1", "gold"], rows)


def print_analysis(analysis: "Analysis") -> None:
    splits, coverage, unseen = [], [], []
    for name, split in analysis.splits.items():
        shares = f"{split.non_projective_sentences:.2f}", f"{split.non_projective_arcs:.2f}"
        splits.append((name, f"{split.sentences:,}", f"{split.words:,}", *shares))
    for name, encoding in analysis.encodings.items():
        whole, *parts, relations = (f"{s.size:,}" for s in encoding.label_sets.values())
        coverage.append((name, f"{encoding.coverage:.2f}", whole, " + ".join(parts), relations))
        for column, label_set in encoding.label_sets.items():
            if new := label_set.unseen:
                counts = f"{new.labels:,}", f"{new.test_labels:,}"
                unseen.append((name, column, *counts, f"{new.words:.2f}"))
    print_tables(
        figure_table(
            ["split"],
            ["sentences", "words", "non-projective sentences %", "non-projective arcs %"],
            splits,
            "Trees",
        ),
        figure_table(
            ["encoding"],
            ["arc coverage %", "labels", "by part", "relations"],
            coverage,
            "Coverage of train, and the labels of train and dev",
        ),
        figure_table(
            ["encoding", "column"],
            ["unseen labels", "labels in test", "test words %"],
            unseen,
            "Labels of test that train and dev lack",
        ),
    )


def draw_plots(analysis: "Analysis", image_format: str) -> bytes:
    """Frequency against rank, label set sizes, and lost arcs, side by side."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    from arcmill.encodings.statistics import WHOLE

    figure = Figure(figsize=(15, 5), layout="constrained")
    ranks, sizes, losses = figure.subplots(1, 3, width_ratios=(2, 1, 1))
    for number, (name, encoding) in enumerate(analysis.encodings.items()):
        labels, colour = encoding.label_sets[WHOLE], colormaps["tab20"](number % 20)
        ranks.loglog(range(1, labels.size + 1), labels.frequencies, label=name, color=colour)
        sizes.bar_label(sizes.barh(name, labels.size, color=colour), padding=2)
        lost = losses.barh(name, 100 - encoding.coverage, color=colour)
        losses.bar_label(lost, fmt="%.2f", padding=2)
    ranks.set(title="Frequency against rank", xlabel="rank of the label", ylabel="words")
    ranks.legend(ncols=2)
    sizes.set(title="Label set size", xlabel="labels in train and dev", xscale="log")
    losses.set(title="Arcs lost", xlabel="% of train")
    for bars in (sizes, losses):
        bars.invert_yaxis()
        bars.margins(x=0.15)
    image = BytesIO()
    figure.savefig(image, format=image_format)
    return image.getvalue()
