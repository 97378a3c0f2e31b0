import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet import CrossnetError


@pytest.fixture(scope="module")
def twins():
    """Two noisy copies of a random graph, in which a<i> is b<i · 7 mod 150>; a third of that is known."""
    random = np.random.default_rng(0)
    pairs = random.integers(150, size=(700, 2))
    ids = {
        "a": np.array([f"a{i}" for i in range(150)]),
        "b": np.array([f"b{i * 7 % 150}" for i in range(150)]),
    }
    graphs = {
        name: pd.DataFrame(each[pairs[random.random(700) < 0.9]], columns=["source", "target"])
        for name, each in ids.items()
    }
    return crossnet.make_study(graphs, pd.DataFrame(ids)[:50]), dict(zip(*ids.values(), strict=True))


def test_transduction_finds_the_missing_anchors_by_name(twins):
    study, truth = twins
    found = crossnet.align(study, top=1)
    assert dict(zip(found.table.a, found.table.b, strict=True)) == dict(list(truth.items())[50:])
    assert found.table.score.is_monotonic_decreasing and found.table.score.max() <= 1
    assert found.metrics == {"mrr": 1, "hits@1": 1, "hits@10": 1, "known": 40, "held_out": 10}
    backwards = crossnet.align(study, ["b", "a"], nodes=[truth["a99"]]).table
    assert list(backwards)[:2] == ["b", "a"] and backwards.a[0] == "a99"


def test_a_run_is_judged_on_the_anchors_that_it_never_saw(twins, train, command):
    run = train(twins[0], **{"split.keep_anchors": 0.8, "trainer.max_steps": 60, "split.valid": 0})
    by_vectors = run.align(by="vectors", top=2)
    assert by_vectors.metrics["held_out"] == 10 and by_vectors.metrics["hits@10"] > 0.2  # chance is 0.07
    assert len(by_vectors.table) == 2 * 110
    result = command("align", f"run={run.path}", "graphs=[b,a]", "out=anchors.csv")
    assert "40 anchors known and 10 held out" in result.err and list(pd.read_csv("anchors.csv")) == [
        "b",
        "a",
        "score",
        "rank",
    ]
    assert not train(twins[0]).align(by="vectors").metrics


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"graphs": ["a", "c"]}, "'c' is unknown"),
        ({"graphs": ["a"]}, "name two"),
        ({"nodes": ["a0"]}, "has an anchor"),
        ({"by": "vectors"}, "without run"),
    ],
)
def test_mistakes(twins, arguments, message):
    with pytest.raises(CrossnetError, match=message):
        crossnet.align(twins[0], **arguments)


def test_foursquare_twitter_from_a_fifth_of_its_anchors(real_data):
    assert crossnet.align(dataset="foursquare_twitter", split={"keep_anchors": 0.2}).metrics["hits@1"] > 0.257
