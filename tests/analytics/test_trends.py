from arcmill.analytics.pages.report import trends_of


def run(hour, **changes):
    return {
        "run_id": f"run {hour}",
        "model": "en-1",
        "model_version": None,
        "finished": hour * 3600,
        "documents": 10,
        "rejects": 0,
        "words": 1000,
        "seconds": 2,
        "mean_confidence": 0.91,
        "shares": {"language": {"en": 0.8, "de": 0.2}},
        "faults": [],
        **changes,
    }


def test_each_run_is_a_point_at_its_time_and_height():
    changed = run(4, words=250, model="b", model_version="models:/a/2", faults=["damaged"])
    trends = trends_of([run(0), run(1, mean_confidence=None, shares={}), changed])
    plots = {plot.title: plot for plot in trends.plots}
    speed = plots["Words a second"]
    assert [(p.x, p.y, p.faulty) for p in speed.points] == [
        (0, 0, False),
        (25, 0, False),
        (100, 75, True),
    ]
    assert (speed.top, speed.points[2].label) == ("500", "125 · 1970-01-01 04:00 · run 4")
    assert [p.y for p in plots["Mean confidence"].points] == [80, 80]
    assert len(plots["Documents in the main language, en"].points) == 2
    assert trends.model_changes == [(100, "models:/a/2")]


def test_no_run_one_run_and_ten_thousand():
    assert trends_of([]) is None
    empty = run(1, documents=0, words=0, seconds=0, mean_confidence=None, shares={})
    assert trends_of([run(0)]) is None
    titles = [plot.title for plot in trends_of([run(0), empty]).plots]
    assert titles == ["Documents a run", "Words a run"]
    for plot in trends_of([run(hour) for hour in range(10_000)]).plots:
        assert len(plot.points) == 150
        assert len({point.y for point in plot.points}) == 1
