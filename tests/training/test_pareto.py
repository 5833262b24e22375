import random
import re
from xml.etree import ElementTree

import matplotlib
import pytest

from arcmill.training.sweep.pareto import Measured, pareto_front, plot_front


def test_the_front_is_what_a_scan_from_the_fastest_keeps():
    rng = random.Random(1)
    for _ in range(200):
        points = [Measured(str(n), rng.randint(1, 6), rng.randint(1, 6)) for n in range(8)]
        kept = []
        for place in sorted({point[1:] for point in points}, reverse=True):
            if not kept or place[1] > kept[-1][1]:
                kept.append(place)
        front = pareto_front(points)
        assert set(front) == {point for point in points if point[1:] in kept}
        assert [point.speed for point in front] == sorted(point.speed for point in front)


@pytest.mark.parametrize("count", [1, 4])
def test_the_plot_names_its_points_as_plain_text(tmp_path, count):
    points = [
        Measured(r"$\a$ <b>", 700, 85),
        Measured("fast", 30_000, 80),
        Measured("its twin", 30_000, 80),
        Measured("behind", 5_000, 79),
    ][:count]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot_front(points, tmp_path / "front.svg", "sentences per second", "UAS")
    texts = list(ElementTree.parse(tmp_path / "front.svg").getroot().itertext())
    assert {point.name for point in points} | {"sentences per second", "UAS"} <= set(texts)
    assert any(re.fullmatch(r"700|10,000", text) for text in texts)
