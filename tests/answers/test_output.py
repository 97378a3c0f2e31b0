import shutil

import pandas as pd
import platformdirs
import pytest

import crossnet
from crossnet import CrossnetError
from crossnet.answers import output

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
