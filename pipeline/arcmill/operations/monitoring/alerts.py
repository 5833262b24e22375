"""What deserves an alert, judged from the figures that `arcmill` prints as JSON."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from arcmill.operations.monitoring.settings import AlertKind, FeedAlertSettings

Figures = Mapping[str, Any]

_RUNS_COMPARED = 10
_FILES_NAMED = 5
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Alert:
    kind: AlertKind
    message: str
    details: dict[str, Any] = field(default_factory=dict)
    # For a state that outlasts a run: what it is about, so that it is not told at every run.
    subjects: tuple[str, ...] = ()


def run_alerts(
    run: Figures, history: Sequence[Figures], rules: FeedAlertSettings
) -> Iterator[Alert]:
    """How `run` differs for the worse from the runs before it."""
    earlier = [r for r in history if r["run_id"] != run["run_id"] and r["command"] != "reparse"]
    usual = [r for r in earlier if _records(r)][-_RUNS_COMPARED:]
    if not usual or _records(run) < rules.min_documents:
        return
    rejected = run["rejects"] / _records(run)
    before = sum(r["rejects"] for r in usual) / sum(map(_records, usual))
    if run["rejects"] > 1 and _stands_out(
        rejected - before, before, _records(run), rules.reject_jump
    ):
        reason = max(run["reasons"], key=run["reasons"].get)
        yield Alert(
            "rejects",
            f"{rejected:.1%} of the records were rejected, mostly as {reason}; "
            f"the runs before had {before:.1%}",
            {"now": rejected, "before": before, "reasons": run["reasons"]},
        )
    if run["documents"] >= rules.min_documents:
        yield from _confidence(run, usual, rules)
        # A reparse reads old documents, whose languages are no news.
        if run["command"] != "reparse":
            yield from _languages(run, usual, rules)


def fault_alerts(run: Figures) -> Iterator[Alert]:
    """One alert for the faults of this run and all the inputs that are still listed as faulty."""
    inputs = sorted(run["faulty_inputs"], key=lambda fault: -fault["since"])
    if not (inputs or run["faults"]):
        return
    lines = [f"{f['source']} {f['detail']}" for f in inputs[:_FILES_NAMED]]
    if unnamed := len(inputs[_FILES_NAMED:]):
        lines.append(f"{unnamed:,} more files are listed by `arcmill status`")
    # The run's own faults name the same files again.
    lines += [fault for fault in run["faults"] if not any(f["source"] in fault for f in inputs)]
    subjects = [f"{fault['source']} {fault['since']}" for fault in inputs]
    yield Alert(
        "fault",
        "; ".join(lines),
        {"faults": run["faults"], "faulty_inputs": inputs[:_FILES_NAMED]},
        () if run["faults"] and not inputs else (*subjects, *run["faults"]),
    )


def silence_alerts(
    history: Sequence[Figures], rules: FeedAlertSettings, watched_since: float, now: float
) -> Iterator[Alert]:
    """A feed that has never had data is silent from `watched_since`."""
    last = last_data(history)
    since = watched_since if last is None else last
    hours = (now - since) / 3600
    if rules.silent_hours is not None and hours >= rules.silent_hours:
        yield Alert(
            "silence",
            f"no new document has come since {datetime.fromtimestamp(since, UTC):%F %R} UTC, "
            f"which is more than {rules.silent_hours:g} hours ago",
            {"since": since, "hours": hours},
            (f"silence {since}",),
        )


def last_data(history: Sequence[Figures]) -> float | None:
    """When the latest run that added documents ended."""
    adding = (run for run in history if run["documents"] and run["command"] != "reparse")
    return max((run["finished"] for run in adding), default=None)


def _confidence(
    run: Figures, usual: Sequence[Figures], rules: FeedAlertSettings
) -> Iterator[Alert]:
    rated = [r for r in usual if r["mean_confidence"] is not None and r["words"]]
    if not rated or (mean := run["mean_confidence"]) is None:
        return
    before = sum(r["mean_confidence"] * r["words"] for r in rated) / sum(r["words"] for r in rated)
    if before - mean >= rules.confidence_fall:
        changed = run["model"] != rated[-1]["model"]
        cause = f", with the new model {run['model_version'] or run['model']}" if changed else ""
        yield Alert(
            "confidence",
            f"the mean confidence fell from {before:.3f} to {mean:.3f}{cause}",
            {"now": mean, "before": before},
        )


def _languages(run: Figures, usual: Sequence[Figures], rules: FeedAlertSettings) -> Iterator[Alert]:
    now, before = _language_shares([run]), _language_shares(usual)
    if not (now and before):
        return
    changes = {code: now.get(code, 0) - before.get(code, 0) for code in sorted({*now, *before})}
    moved = [
        f"{code} from {before.get(code, 0):.0%} to {now.get(code, 0):.0%}"
        for code, change in changes.items()
        if _stands_out(abs(change), before.get(code, 0), run["documents"], rules.language_shift)
    ]
    if moved:
        details = {"now": now, "before": before}
        yield Alert("languages", f"the languages shifted: {', '.join(moved)}", details)


def _language_shares(runs: Sequence[Figures]) -> dict[str, float]:
    documents: dict[str, float] = {}
    for run in runs:
        for code, share in run["shares"].get("language", {}).items():
            documents[code] = documents.get(code, 0) + share * run["documents"]
    total = sum(documents.values())
    return {code: count / total for code, count in documents.items() if count}


def _stands_out(change: float, usual: float, sample: int, limit: float) -> bool:
    """Whether a share has changed by `limit`, and by more than chance moves it in such a sample."""
    return change >= max(limit, _STANDARD_ERRORS * math.sqrt(usual * (1 - usual) / sample))


def _records(run: Figures) -> int:
    return int(run["documents"] + run["rejects"])
