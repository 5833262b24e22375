"""What a sweep found: each point's figures over its seeds, and the Pareto front."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from arcmill.training.sweep.pareto import Measured, pareto_front, plot_front
from arcmill.training.sweep.run import Outcome


class Spread(NamedTuple):
    mean: float
    # The sample standard deviation, which one seed does not have.
    deviation: float | None

    def show(self, digits: int) -> str:
        return " ± ".join(f"{value:,.{digits}f}" for value in self if value is not None)


@dataclass(frozen=True)
class SweepSummary:
    outcomes: Sequence[Outcome]
    # The keys of the two figures that decide the front.
    speed: str
    accuracy: str

    @cached_property
    def by_point(self) -> dict[str, list[Outcome]]:
        points: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            points.setdefault(outcome.run.point.name, []).append(outcome)
        return points

    @cached_property
    def spreads(self) -> dict[str, dict[str, Spread]]:
        return {name: _spreads(outcomes) for name, outcomes in self.by_point.items()}

    @property
    def measured(self) -> list[Measured]:
        return [
            Measured(name, spreads[self.speed].mean, spreads[self.accuracy].mean)
            for name, spreads in self.spreads.items()
            if self.speed in spreads and self.accuracy in spreads
        ]

    @cached_property
    def front(self) -> list[str]:
        return [point.name for point in pareto_front(self.measured)]

    def as_dict(self) -> dict[str, Any]:
        points = [
            {
                "name": name,
                "recipe": outcomes[0].run.point.recipe,
                "values": outcomes[0].run.point.values,
                "mean": {key: spread.mean for key, spread in self.spreads[name].items()},
                "deviation": {key: spread.deviation for key, spread in self.spreads[name].items()},
                "runs": [
                    {"seed": run.seed, "folder": str(run.folder), "failure": failure}
                    | (figures or {})
                    for run, figures, failure in outcomes
                ],
            }
            for name, outcomes in self.by_point.items()
        ]
        axes = {"speed": self.speed, "accuracy": self.accuracy}
        return axes | {"front": self.front, "points": points}

    def table(self) -> str:
        """A Markdown table that also reads well as plain text, the most accurate point first."""
        scores = dict.fromkeys(("dev_uas", "dev_las", self.accuracy))
        wanted = [*scores, self.accuracy.replace("dev_", "test_"), self.speed]
        keys = [key for key in wanted if any(key in found for found in self.spreads.values())]
        accuracies = {point.name: point.accuracy for point in self.measured}
        rows = [["point", "runs", *keys, "front"]]
        for name in sorted(self.by_point, key=lambda name: -accuracies.get(name, -1)):
            outcomes, spreads = self.by_point[name], self.spreads[name]
            done = sum(outcome.figures is not None for outcome in outcomes)
            cells = [
                spreads[key].show(0 if key == self.speed else 2) if key in spreads else "-"
                for key in keys
            ]
            front = "yes" if name in self.front else ""
            rows.append([name.replace("|", r"\|"), f"{done}/{len(outcomes)}", *cells, front])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
        return "\n".join(
            f"| {name:{first}} | {' | '.join(map(str.rjust, cells, widths))} |"
            for name, *cells in rows
        )

    def save(self, folder: Path, *, plot: bool) -> list[Path]:
        """Write the table, the JSON and the plot, and name them."""
        table, data, picture = (folder / n for n in ("results.md", "results.json", "pareto.svg"))
        table.write_text(self.table() + "\n", encoding="utf-8")
        data.write_text(json.dumps(self.as_dict(), indent=2) + "\n", encoding="utf-8")
        if not (plot and self.measured):
            picture.unlink(missing_ok=True)  # an earlier sweep's would contradict the table
            return [table, data]
        split, score, *given = self.accuracy.split("_")
        name = "bracketing F1" if score == "brackets" else score.upper()
        label = f"{split} {name} from {' '.join(given) or 'raw text'}"
        plot_front(self.measured, picture, self.speed.replace("_", " "), label)
        return [table, data, picture]


def _spreads(outcomes: Sequence[Outcome]) -> dict[str, Spread]:
    samples: dict[str, list[float]] = {}
    for outcome in outcomes:
        for key, value in (outcome.figures or {}).items():
            if type(value) in (int, float):
                samples.setdefault(key, []).append(value)
    return {
        key: Spread(statistics.fmean(values), statistics.stdev(values) if values[1:] else None)
        for key, values in samples.items()
    }
