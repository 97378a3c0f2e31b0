import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet import CrossnetError

NODES = [f"n{i}" for i in range(40)]
ODD = ["007", "1e3", "null", "NA", "Zoë", "Smith, J", "a=b", "${x}", "=1+1", "@SUM(A1)", "#1"]


@pytest.fixture(scope="module")
def run(train, ring):
    """A ring, and a node without links. Two nodes have the same display name."""
    names = ["Ada Byron", "Twin", "Twin", *(f"Name {i}" for i in range(3, 41))]
    return train({"edges": ring(), "nodes": pd.DataFrame({"node": [*NODES, "alone"], "name": names})})


@pytest.fixture(scope="module")
def odd(train, ring):
    return train(ring(ODD + NODES))


def brute_force(run, known, nodes, candidates, top):
    pairs = [(a, b) for a in nodes for b in candidates if a != b and (a, b) not in known]
    scores = run.predict(pairs=pairs).sort_values(["score", "target"], ascending=[False, True])
    return [row for node in nodes for row in rows(scores[scores.source == node].head(top))]


def rows(frame):
    return frame[["source", "target", "score"]].to_numpy().tolist()


@pytest.mark.parametrize("directed", [False, True])
def test_suggestions_are_the_best_unknown_links(train, ring, directed):
    run = train(crossnet.make_study(ring(), directed=directed), split={"valid": 0, "test": 0})
    known = set(zip(ring().source, ring().target, strict=True))
    known |= set() if directed else {(b, a) for a, b in known}
    for top in (3, 100):
        assert rows(run.predict(nodes=NODES, top=top)) == brute_force(run, known, NODES, NODES, top)
    assert sorted(rows(run.predict(top=3))) == sorted(rows(run.predict(nodes=NODES, top=3)))
    assert run.predict(node="n5", top=3)["rank"].tolist() == [1, 2, 3]
    forth, back = run.predict(pairs=[("n0", "n9"), ("n9", "n0")]).score
    assert (forth != back) == directed
    filtered = run.predict(nodes=["n9", "n0"], candidates=NODES[20:30], exclude=NODES[22:26], top=5)
    assert rows(filtered) == brute_force(run, known, ["n9", "n0"], NODES[20:22] + NODES[26:30], 5)


def test_lists_may_be_typed_or_files(run, command, here):
    lists = {"nodes": ["n9", "n0"], "candidates": NODES[20:30], "exclude": ["n21", "n22"]}
    for key, names in lists.items():
        (here / f"{key}.csv").write_text("\n".join(["node", *names]))
    typed = command("predict", f"run={run.path}", *(f"{k}=[{','.join(v)}]" for k, v in lists.items()))
    assert typed.out == command("predict", f"run={run.path}", *(f"{key}={key}.csv" for key in lists)).out
    expected = run.predict(**lists)
    assert len(expected) == 16
    assert [float(line.split()[-3]) for line in typed.out.splitlines()[1:]] == expected.score.tolist()


def test_scores_come_from_the_vectors(train, ring):
    run = train(ring(), model="separated")
    vectors = run.embed(nodes=NODES).filter(regex=r"v\d").to_numpy(float)
    scores = run.predict(pairs=[("n0", node) for node in NODES[1:]]).score
    assert np.ptp(scores - vectors[1:] @ vectors[0]) < 1e-9


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_pairs_keep_their_columns_and_order_at_full_precision(run, command, here, suffix):
    (here / "pairs.csv").write_text("who,whom,score\nn9,n1,007\nn0,n5,b\nn9,n1,c\n")
    columns = ["columns.source=who", "columns.target=whom"]
    assert command("predict", f"run={run.path}", "pairs=pairs.csv", *columns, f"out=o.{suffix}").status == 0
    if suffix == "parquet":
        frame = pd.read_parquet("o.parquet")
    else:
        frame = pd.read_csv(f"o.{suffix}", sep="," if suffix == "csv" else "\t", converters={"score": float})
    assert frame.columns.tolist() == ["who", "whom", "input_score", "score", "probability"]
    assert frame.input_score.tolist() == ["007", "b", "c"]
    assert (
        frame.score.tolist() == run.predict(pairs=[("n9", "n1"), ("n0", "n5"), ("n9", "n1")]).score.tolist()
    )


def test_a_node_without_evidence_is_flagged(run):
    everything = run.predict(top=100)
    assert "alone" not in set(everything.target.dropna())
    (row,) = everything[everything.source == "alone"].itertuples()
    assert row.note == "no evidence"
    assert pd.isna(row.score)
    assert run.predict(node="alone").note.tolist() == ["no evidence"]
    assert run.predict(pairs=[("n0", "alone"), ("n0", "n9")]).note.tolist() == ["no evidence", ""]
    assert run.embed(nodes=["alone"]).note.tolist() == ["no evidence"]


def test_display_names(run):
    assert run.predict(node="Ada Byron").equals(run.predict(node="n0"))
    assert set(run.predict(node="n0").source_name) == {"Ada Byron"}


def test_empty_questions_get_empty_answers(run):
    assert run.predict(nodes=[]).empty
    assert run.predict(node="n0", candidates=["n1"]).empty
    assert run.embed(nodes=[]).empty


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("node=Ada Biron", "nearest: 'Ada Byron'"),
        ("node=Twin", "2 nodes of graph are called 'Twin'; give an id: 'n1', 'n2'"),
        ("graph=grph", "Did you mean 'graph'"),
        ("tops=3", "Did you mean 'top'"),
        ("top=0", "top:"),
        ("top=true", "top:"),
        ("header=maybe", "header:"),
        ("out=a.xlsx", "must end in"),
        ("nodes=missing.csv", "missing.csv"),
        ("pairs=missing.csv", "missing.csv"),
    ],
)
def test_a_bad_question_gets_one_line(run, command, word, expected):
    result = command("predict", f"run={run.path}", word)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert expected in result.err


def test_bad_pairs(run, here):
    (here / "pairs.csv").write_text("source,target\nn0,n9\nn0,n99\n")
    with pytest.raises(CrossnetError, match=r"pairs\.csv.* 3.*no node 'n99'"):
        run.predict(pairs="pairs.csv")
    with pytest.raises(CrossnetError, match="is not as crossnet wrote it"):
        run.predict(pairs="pairs.csv", out="pairs.csv")
    with pytest.raises(CrossnetError, match="pairs: expected"):
        run.predict(pairs=("n0", "n9"))


@pytest.mark.parametrize("name", ODD)
def test_a_node_is_taken_as_typed_and_shown_as_text(odd, command, name):
    result = command("predict", f"run={odd.path}", f"node={name}", "top=1")
    assert result.out.splitlines()[1].startswith(name + " ")


def test_the_terminal_gets_no_control_characters(run, command, here):
    pd.DataFrame({"source": ["n0"], "target": ["n9"], "remark": ["x\x1b[2Jy"]}).to_parquet("pairs.parquet")
    assert r"x\x1b[2Jy" in command("predict", f"run={run.path}", "pairs=pairs.parquet").out


def test_files_hold_no_formula_and_their_ids_can_be_read_back(odd, here):
    answer = odd.predict(nodes=ODD, top=1, out="a.csv")
    written = pd.read_csv("a.csv", dtype=str, keep_default_na=False).source
    assert written.tolist() == [f"'{name}" if name[0] in "=@" else name for name in ODD]
    assert odd.predict(pairs="a.csv").score.tolist() == answer.score.tolist()
    odd.predict(nodes=ODD, top=1, out="a.parquet")
    assert pd.read_parquet("a.parquet").source.tolist() == ODD


def test_predicted_weights(train, ring):
    links = ring().assign(weight=np.tile(np.repeat([1.0, 20.0], 20), 3))
    run = train(links, decoder={"weights": 1}, trainer={"max_steps": 100, "limit_val_batches": 0})
    light, heavy = run.predict(pairs=[("n9", "n10"), ("n29", "n30")]).predicted_weight
    assert light < 3 < 10 < heavy
    assert run.predict(node="n0", top=1).predicted_weight[0] > 0
