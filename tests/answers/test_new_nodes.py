"""Links that came later often name nodes that are new. `evaluate` counts those rows, and goes on."""

import pytest

import crossnet


@pytest.mark.parametrize("kind", ["graphs", "triples", "bipartite"])
def test_rows_with_new_nodes_are_counted(train, ring, capsys, kind):
    links, later = ring(), [("n0", "n9"), ("new", "n1"), ("n2", "newer"), ("new", "newer"), ("n5", "n20")]
    data, model = links, "separated"
    if kind == "triples":
        data = links.set_axis(["head", "tail"], axis=1).assign(relation="r")
        later = [(head, "r", tail) for head, tail in later]
    elif kind == "bipartite":
        data, model = crossnet.make_bipartite(links.set_axis(["left", "right"], axis=1)), "mc"
    run = train(data, model=model, **{"trainer.max_steps": 1})
    metrics = run.evaluate(pairs=later)
    assert "rows with a name that the run does not know, left out: 3" in capsys.readouterr().err
    assert metrics == run.evaluate(pairs=[later[0], later[-1]])
    assert metrics[f"test/{run.headline[0]}/links"] == 2
