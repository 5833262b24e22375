"""Corpora and their latest runs in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from arcmill.operations.alerts import last_data

# All are gauges, since a deletion lowers even the totals.
_MEANINGS = {
    "documents": "Documents in the corpus",
    "sentences": "Sentences in the corpus",
    "words": "Words in the corpus",
    "rejects": "Rejected records in the corpus",
    "faulty_inputs": "Files whose faults are neither mended nor acknowledged",
    "running": "1 while a run is at work",
    "interrupted": "1 if the latest run stopped before its end",
    "last_data_timestamp_seconds": "When the latest run that added documents ended",
    "last_run_timestamp_seconds": "When the latest run that found anything ended",
    "last_run_documents": "Its documents",
    "last_run_words": "Its words",
    "last_run_rejects": "Its rejected records",
    "last_run_faults": "Its faults",
    "last_run_seconds": "Its duration",
    "last_run_words_per_second": "Its speed",
    "last_run_mean_confidence": "The mean confidence of its arcs",
    "last_run_language_share": "The share of its documents in each language",
}


def prometheus_text(statuses: Mapping[str, Mapping[str, Any]]) -> str:
    """`statuses` holds the figures of `arcmill status` for each corpus."""
    registry, gauges = CollectorRegistry(), dict[str, Gauge]()
    for corpus, status in statuses.items():
        for name, labels, value in _samples(status):
            if name not in gauges:
                meaning, keys = _MEANINGS[name], ["corpus", *labels]
                gauges[name] = Gauge(name, meaning, keys, namespace="arcmill", registry=registry)
            gauges[name].labels(corpus=corpus.encode(errors="replace").decode(), **labels).set(
                value
            )
    return generate_latest(registry).decode()


def _samples(status: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, str], float]]:
    for name in ("documents", "sentences", "words"):
        yield name, {}, status[name]
    for reason, count in status["reasons"].items():
        yield "rejects", {"reason": reason}, count
    yield "faulty_inputs", {}, len(status["faulty_inputs"])
    yield "running", {}, status["state"] in ("planning", "running")
    yield "interrupted", {}, status["state"] == "interrupted"
    if (latest := last_data(status["runs"])) is not None:
        yield "last_data_timestamp_seconds", {}, latest
    for run in status["runs"][-1:]:
        yield "last_run_timestamp_seconds", {}, run["finished"]
        yield "last_run_faults", {}, len(run["faults"])
        for name in (
            "documents",
            "words",
            "rejects",
            "seconds",
            "words_per_second",
            "mean_confidence",
        ):
            if run[name] is not None:
                yield f"last_run_{name}", {}, run[name]
        for language, share in run["shares"].get("language", {}).items():
            yield "last_run_language_share", {"language": language}, share
