import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from arcmill.errors import ArcmillError
from arcmill.operations import alerts as posting
from arcmill.operations.alerts import (
    Alert,
    FeedAlertSettings,
    fault_alerts,
    run_alerts,
    silence_alerts,
)
from tests.operations.corpora import DOCUMENTS, truncated_gzip
from tests.operations.servers import webhook
from tests.support import call_arcmill

HOUR = 3600


def run(run_id="now", languages=None, **changes):
    return {
        "run_id": run_id,
        "command": "parse",
        "model": "en-1",
        "model_version": None,
        "finished": 100 * HOUR,
        "documents": 990,
        "rejects": 10,
        "reasons": {"invalid_json": 10},
        "words": 10_000,
        "mean_confidence": 0.9,
        "shares": {"language": languages or {"en": 0.9, "de": 0.1}},
        "faults": [],
        "faulty_inputs": [],
        **changes,
    }


USUAL = [run(f"earlier {number}") for number in range(3)]


@pytest.mark.parametrize(
    ("latest", "kind", "said"),
    [
        (run(), None, None),
        (run(rejects=20, mean_confidence=0.89, languages={"en": 0.85, "de": 0.15}), None, None),
        (run(documents=960, rejects=40), "rejects", "4.0% of the records were rejected, mostly as"),
        (run(documents=19, rejects=1), None, None),
        (run(mean_confidence=0.85), "confidence", "fell from 0.900 to 0.850"),
        (run(mean_confidence=0.8, model="b", model_version="models:/a/2"), "confidence", "/a/2"),
        (run(mean_confidence=0.99), None, None),
        (run(mean_confidence=None), None, None),
        (run(documents=5, rejects=0, mean_confidence=0.5, languages={"de": 1}), None, None),
        (run(languages={"en": 0.7, "de": 0.1, "es": 0.2}), "languages", "es from 0% to 20%"),
        (run(languages={"de": 1}, command="reparse"), None, None),
        # As far off as this, a sample of 20 is by chance.
        (run(documents=20, rejects=0, languages={"en": 0.74, "de": 0.26}), None, None),
        (run(shares={}), None, None),
    ],
)
def test_a_run_is_compared_with_those_before_it(latest, kind, said):
    alerts = list(run_alerts(latest, [*USUAL, latest], FeedAlertSettings()))
    assert [alert.kind for alert in alerts] == ([kind] if kind else [])
    assert all(said in alert.message for alert in alerts)
    assert not list(run_alerts(latest, [latest], FeedAlertSettings()))


def test_silence_counts_from_the_last_new_document():
    def silent(history, now, hours=48):
        return list(silence_alerts(history, FeedAlertSettings(silent_hours=hours), 0, now * HOUR))

    later = [run(finished=140 * HOUR, command="reparse"), run(finished=141 * HOUR, documents=0)]
    assert not silent(USUAL, 147) and not silent([], 47) and not silent(USUAL, 999, None)
    assert "since 1970-01-05 04:00 UTC" in silent(USUAL + later, 148)[0].message
    assert "since 1970-01-01 00:00 UTC" in silent([], 48)[0].message


def test_a_fault_names_the_newest_files_once():
    inputs = [
        {"source": f"/in/{n}.gz", "kind": "damaged", "detail": "is damaged: cut", "since": n}
        for n in range(7)
    ]
    [alert] = fault_alerts(
        run(faulty_inputs=inputs, faults=["/in/6.gz is damaged", "many rejects"])
    )
    assert alert.message.startswith("/in/6.gz is damaged: cut; /in/5.gz")
    assert alert.message.endswith("2 more files are listed by `arcmill status`; many rejects")
    assert alert.message.count("6.gz") == 1
    assert not list(fault_alerts(run()))


def test_a_webhook_is_tried_again_and_its_url_is_never_told(monkeypatch):
    monkeypatch.setattr(posting, "_WAITS", (0, 0, 0))
    alert = Alert("fault", "<!channel> & \udcff.gz is damaged")
    with webhook() as hook:
        url = f"{hook.url}/secret"
        hook.statuses += [503, 429, 200, 404]
        posting.post_alert(url, alert, "parse_news", "run 1")
        with pytest.raises(ArcmillError, match=r"alert: status 404$"):
            posting.post_alert(url, alert, "parse_news", "run 1")
    assert len(hook.posts) == 4
    assert hook.posts[0]["text"] == "parse_news: &lt;!channel&gt; &amp; \udcff.gz is damaged"
    assert hook.posts[0]["message"] == alert.message
    with pytest.raises(ArcmillError, match=r"alert: ConnectionRefusedError$"):
        posting.post_alert(url, alert, "parse_news", "run 1")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_not_followed_and_is_no_delivery(status):
    asked = []

    class Moved(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked.append((self.command, self.path))
            self.send_response(status if self.path == "/old" else 200)
            self.send_header("Location", "/new")
            self.end_headers()

        def do_GET(self):
            self.do_POST()

    with HTTPServer(("127.0.0.1", 0), Moved) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url, key = f"http://127.0.0.1:{server.server_port}/old", {"Authorization": "Bearer k"}
        with pytest.raises(ArcmillError, match=f"status {status}, a redirect"):
            posting.post_alert(url, Alert("fault", "cut"), "parse_news", "run 1", key)
        server.shutdown()
    assert asked == [("POST", "/old")]


def test_prometheus_reads_the_metrics_of_a_real_run(tmp_path):
    dump, corpus = tmp_path / "cut.jsonl.gz", tmp_path / 'a "corpus"\\'
    dump.write_bytes(truncated_gzip(DOCUMENTS))
    call_arcmill("parse", dump, "--out", corpus, "--workers=1", status=1)
    call_arcmill("metrics", corpus, "--out", tmp_path / "new/arcmill.prom")
    families = text_string_to_metric_families((tmp_path / "new/arcmill.prom").read_text())
    samples = [sample for family in families for sample in family.samples]
    assert {sample.labels["corpus"] for sample in samples} == {str(corpus)}
    values = {sample.name.removeprefix("arcmill_"): sample.value for sample in samples}
    assert 0 < values["documents"] == values["last_run_documents"] < len(DOCUMENTS)
    assert (values["faulty_inputs"], values["rejects"], values["running"]) == (1, 1, 0)
    assert 0.5 < values["last_run_mean_confidence"] < 1
    assert values["last_data_timestamp_seconds"] >= dump.stat().st_mtime
