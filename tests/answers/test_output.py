import shutil
import subprocess
from itertools import product

import numpy as np
import pandas as pd
import platformdirs
import pytest

import crossnet
from crossnet import CrossnetError
from crossnet.answers import output
from crossnet.answers.names import Directory
from crossnet.answers.reading import read_links
from crossnet.console import shell_word
from crossnet.data.links import Links
from crossnet.data.study import Graph

MINE = "source,target,score,rank\nn0,n9,0.5,1\n"  # headed as an answer is


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: folder / name)
    return folder / "crossnet"


@pytest.fixture(scope="module")
def run(train):
    return train(model="separated")


@pytest.mark.parametrize(
    "words",
    ["predict run={} graph=papers", "embed run={} graph=papers", "align run={}", "align dataset.people=100"],
)
def test_only_an_unedited_answer_is_replaced_unasked(run, command, here, words):
    words, out = [*(word.format(run.path) for word in words.split()), "out=a.csv"], here / "a.csv"
    out.write_text(MINE)
    refused = command(*words)
    assert (refused.status, out.read_text()) == (1, MINE)
    assert command(*words, refused.err.split()[-1]).status == 0
    answer = out.read_text()
    assert answer != MINE and command(*words).status == 0
    out.write_text(answer + "a remark\n")
    assert command(*words, "overwrite=false").status == 1
    assert out.read_text() == answer + "a remark\n"


def test_inputs_are_safe_wherever_they_lie(train, ring, here):
    (here / "before").mkdir()
    ring().to_csv("before/links.csv", index=False)
    train({"edges": "before/links.csv"}, out="before/run", model="separated")
    shutil.move("before", "after")
    with pytest.raises(CrossnetError, match=r"links\.csv exists"):
        crossnet.predict("after/run", out="after/links.csv")
    assert pd.read_csv("after/links.csv").to_dict("list") == ring().to_dict("list")
    crossnet.predict("after/run", out="after/links.csv", overwrite=True)
    assert "score" in pd.read_csv("after/links.csv")


def test_a_copy_of_an_answer_is_the_users(run, here):
    run.embed("papers", out="a.parquet")
    shutil.copy("a.parquet", "kept.parquet")
    with pytest.raises(CrossnetError, match="overwrite=true"):
        run.embed("grants", out="kept.parquet")


def test_a_file_saved_during_the_work_is_kept(here):
    destination = output.destination("a.csv", overwrite=False)
    (here / "a.csv").write_text(MINE)
    with pytest.raises(CrossnetError, match="overwrite=true"):
        output.deliver(pd.DataFrame({"node": ["a"]}), destination)
    assert [file.read_text() for file in here.iterdir()] == [MINE]


def test_a_cache_that_cannot_be_written_loses_no_answer(run, here, cache):
    cache.write_text("a file")
    assert len(run.embed("papers", out="a.csv")) == len(pd.read_csv("a.csv"))
    with pytest.raises(CrossnetError, match="overwrite=true"):
        run.embed("papers", out="a.csv")


@pytest.mark.parametrize("cell", ["-A1", "+A1", "@A1", "=x", " =x", "-1+1", "-x.y", "\tx", "-1\n+A1"])
def test_formulas_are_written_as_text(cell):
    assert output.as_spreadsheet_text(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["-5", "+1.5", "-1,5e-3", "-", "a=b", "'=x", "'t Hart"])
def test_other_text_is_written_as_it_is(cell):
    assert output.as_spreadsheet_text(cell) == cell


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_any_ids_come_back_as_themselves(here, suffix):
    spellings = [
        "".join(parts) for parts in product(["", "'", "''", "'''"], ["", *"=-+@"], ["x", "5", '"a,b"'])
    ]
    random = np.random.default_rng(0)
    for _ in range(40):
        ids = random.choice(np.array(spellings, object), random.integers(2, len(spellings)), replace=False)
        pairs = random.integers(len(ids), size=(random.integers(1, 20), 2))
        frame = pd.DataFrame(ids[pairs], columns=["source", "target"])
        for name in (f"first.{suffix}", f"second.{suffix}"):  # the second passes the first through
            output.deliver(frame, output.destination(name, False), [ids])
            graph = Graph("g", ids, Links(pairs))
            table = read_links(graph, name, None, None)
            frame, cells = table.frame, table.names.ravel()
            assert Directory(graph.node_set(0)).find(cells, str).tolist() == pairs.ravel().tolist()
            assert {cell for cell in cells if cell[0] in "=-+@"} <= {"-5", "+5"}


def test_an_id_and_its_escaped_twin_stay_apart(train, ring, here):
    twins = ["=x", "'=x", "-A1"]
    run = train(ring([*twins, *(f"n{i}" for i in range(30))]), model="separated")
    for nodes in (twins, ["=x"], ["'=x"]):
        answer = run.predict(nodes=nodes, top=2, out="a.csv")
        for again in (run.predict(pairs="a.csv", out="b.csv"), run.predict(pairs="b.csv")):
            for column in ("source", "target", "score"):
                assert again[column].tolist() == answer[column].tolist()


def test_a_graphs_name_is_never_printed_raw(command, quick_words, ring, here):
    ring().to_csv(name := "a\x1b[31m.csv", index=False)
    words = ["dataset=graphs", f"dataset.path={name}", "model=separated", "hydra.run.dir=run", *quick_words]
    for result in (command(*words), command("evaluate", "run=run")):
        assert r"a\x1b[31m" in result.out and "\x1b" not in result.out + result.err


def test_escaped_ids_are_found_as_anchors(here, ring):
    output.deliver(pd.DataFrame({"a": ["-A1", "'=x"], "b": ["@y", "z"]}), output.destination("x.csv", False))
    graphs = {"a": ring(["-A1", "=x", "'=x", "w"]), "b": ring(["@y", "z", "u", "v"])}
    study = crossnet.make_study(graphs, "x.csv")
    a, b = study.alignments[0].pairs.T
    assert (list(study.graphs["a"].nodes[a]), list(study.graphs["b"].nodes[b])) == (
        ["'=x", "-A1"],
        ["z", "@y"],
    )


@pytest.mark.skipif(not shutil.which("bash"), reason="the word is given to a shell")
def test_a_pasted_word_holds_no_control_character():
    name = "it's \x1b[2J\u202e$HOME\x07a"
    assert shell_word(name).isprintable()
    assert subprocess.check_output(["bash", "-c", f"printf %s {shell_word(name)}"]) == name.encode()
