import numpy as np
import pandas as pd
import pytest

from crossnet.answers import reading
from crossnet.data.links import Links
from crossnet.data.study import Graph
from crossnet.errors import CrossnetError

# Only its kind matters here: names are looked up later.
GRAPH = Graph("g", np.array(["a", "b"]), Links(np.array([[0, 1]])), relations=np.array(["r"]))


def read_queries(source, columns=None):
    return reading.read_queries(GRAPH, source, columns, None)


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "t.csv").write_text(content)
        return tmp_path / "t.csv"

    return write


def rows(table):
    return [(head, relation, tail) for head, tail, relation in table.names]


def test_triples_to_score_keep_their_order_and_columns(write):
    table = reading.read_links(GRAPH, write("note,tail,relation,head\nx,007,r,b\ny,NA,s,a\n"), None, None)
    assert rows(table) == [("b", "r", "007"), ("a", "s", "NA")]
    assert list(table.frame["note"]) == ["x", "y"]
    assert table.table.where(1).endswith("t.csv, row 3")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("head,relation\na,r\n", [("a", "r", None)]),
        ("tail,note,relation\nb,x,r\n", [(None, "r", "b")]),
        ("head,tail\na,b\n", [("a", None, "b")]),
        (
            "head,relation,tail\na,r,\n?,r,b\na, ? ,b\n",
            [("a", "r", None), (None, "r", "b"), ("a", None, "b")],
        ),
        ("a\tr\t?\n", [("a", "r", None)]),
        ("head,relation\n", []),
    ],
)
def test_queries(write, content, expected):
    assert rows(read_queries(write(content))) == expected


def test_queries_in_a_frame():
    frame = pd.DataFrame({"who": [7, None], "relation": "r", "tail": [None, "b"]})
    assert rows(read_queries(frame, {"head": "who"})) == [("7", "r", None), (None, "r", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("head,relation,tail\nb,s,c\na,r,b\nc,r,a\n", "row 2: .* gives 3"),
        ("head,relation\na,r\n?,r\n", "row 3: .* gives 1"),
        ("a,r\nb,r\n", "head two columns with their roles"),
        ("head,relaton,tail\na,r,b\n", "no column 'relation'"),
    ],
)
def test_bad_queries(write, content, message):
    with pytest.raises(CrossnetError, match=message):
        read_queries(write(content))
