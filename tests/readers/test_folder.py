from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

from crossnet.errors import CrossnetError
from crossnet.readers.graphs.folder import read_graphs
from crossnet.readers.graphs.reading import ROLES

EDGES = "source,target\na,b\nb,c\n"
TWO = {"g/edges.csv": EDGES, "h/edges.csv": "source,target\nA,007\n007,y\n"}


@pytest.fixture
def read(tmp_path_factory):
    def read(files, **settings):
        root = tmp_path_factory.mktemp("study")
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graphs(root, **settings)

    return read


def named(graph, links=None):
    return ["".join(pair) for pair in graph.nodes[(graph.links if links is None else links).pairs]]


def noted(study, ending):
    return any(line.endswith(ending) for line in study.notes)


def test_the_config_lists_every_setting(tmp_path):
    config = OmegaConf.load(Path(__file__).parents[2] / "conf/dataset/graphs.yaml")
    settings = OmegaConf.to_container(config.dataset)
    assert settings.pop("_target_") == "crossnet.readers.graphs.folder.read_graphs"
    assert tuple(settings["columns"]) == ROLES
    (tmp_path / "friends.csv").write_text(EDGES)
    assert named(read_graphs(**settings | {"path": tmp_path / "friends.csv"}).graphs["friends"]) == [
        "ab",
        "bc",
    ]


def test_one_folder_or_one_file_is_one_graph(tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/Edges.CSV").write_text(EDGES)
    for path in ("papers", "papers/Edges.CSV", "."):
        assert list(read_graphs(tmp_path / path).graphs) == ["papers"]


def test_nodes_names_and_features(read):
    nodes, features = "Name,Node\nLone,z\nBea,b\n", "node,y,x\nb,0,5\na,9,-5\n"
    study = read({"g/edges.csv": EDGES, "g/nodes.csv": nodes, "g/features.csv": features})
    graph = study.graphs["g"]
    assert (list(graph.nodes), list(graph.names)) == (["a", "b", "c", "z"], ["", "Bea", "", "Lone"])
    assert graph.features.tolist() == [[-1, 1], [1, -1], [0, 0], [0, 0]]
    assert noted(study, "nodes without a link, kept: 1")
    assert noted(study, "nodes without a feature row, given zeros: 2")


@pytest.mark.parametrize(
    ("content", "settings", "weight"),
    [
        ("source;target;weight\na;b;1,5\nb;c;2\n", {}, [1.5, 2]),
        ("source;target;weight\na;b;1.250\nb;c;2\n", {"decimal": "point"}, [1.25, 2]),
        ("source\ttarget\tweight\na\tb\t1,250\nb\tc\t2\n", {"decimal": "comma"}, [1.25, 2]),
        ("% sym\na b 1.5 2001\nb c +2 2002\n", {}, [1.5, 2]),
        ("u,v,n\na,b,3\nb,c,1e1\n", {"columns": {"source": "u", "target": "v", "weight": "n"}}, [3, 10]),
        ("4 a b\n2 b c\n", {"columns": {"weight": 1, "source": 2, "target": 3}}, [4, 2]),
    ],
)
def test_weights(read, content, settings, weight):
    graph = read({"g/edges.txt": content}, **settings).graphs["g"]
    assert (named(graph), graph.links.weight.tolist()) == (["ab", "bc"], weight)


def test_times_are_numbers_or_dates_in_utc(read):
    def times(*values):
        return (
            read({"g/edges.csv": "source,target,time\na,b,{}\nb,c,{}\n".format(*values)})
            .graphs["g"]
            .links.time
        )

    assert times(2020, 2019.5).tolist() == [2020, 2019.5]
    expected = np.array(["2020-01-01T23:00", "2020-03-04"], "datetime64[us]")
    assert times("2020-01-02T01:00+02:00", "2020-03-04").tolist() == expected.tolist()
    links = read({"g/edges.txt": "1 2 1082040961\n"}, columns={"time": 3}).graphs["g"].links
    assert (links.weight, links.time.tolist()) == (None, [1082040961])


def test_other_encodings_are_a_setting(read):
    files = {"g/edges.csv": "source,target\nИра,Ян\n".encode("cp1251")}
    assert list(read(files, encoding="cp1251").graphs["g"].nodes) == ["Ира", "Ян"]
    assert noted(read(files), "dataset.encoding names another")


def test_direction_is_per_graph(read):
    both_ways = "source,target\nb,a\na,b\n"
    study = read({"h/edges.csv": both_ways, "g/edges.csv": both_ways}, directed=["h"])
    assert [named(graph) for graph in study.graphs.values()] == [["ab"], ["ab", "ba"]]


def test_members_become_weighted_links(read):
    graph = read({"g/members.csv": "group,member\n1,a\n1,b\n2,b\n2,a\n2,c\n"}).graphs["g"]
    links = graph.known_links()
    assert (named(graph, links), links.weight.tolist()) == (["ab", "ac", "bc"], [2, 1, 1])


def test_a_shared_link_stays_in_the_earliest_split(read):
    valid, test = "source,target\nb,a\na,c\n", "source,target\nc,a\nc,b\nc,d\n"
    study = read({"g/train.csv": EDGES, "g/valid.csv": valid, "g/test.csv": test})
    graph = study.graphs["g"]
    assert graph.own_split
    assert [named(graph, part) for part in (None, graph.valid, graph.test)] == [["ab", "bc"], ["ac"], ["cd"]]
    assert noted(study, "test links that are also in train, left out of test: 1")


def test_the_test_file_changes_nothing_that_is_trained_on(read):
    files = {"g/train.csv": EDGES, "g/features.csv": "node,x\na,1\nb,7\nd,3\n"}
    one, other = (
        read(files | {"g/test.csv": f"source,target\n{rows}"}).graphs["g"] for rows in ("d,a\n", "a,b\nc,d\n")
    )
    assert one.links.pairs.tolist() == other.links.pairs.tolist()
    assert one.features.tolist() == other.features.tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g--h.csv", "g,h,label\na,A,1\na,y,1\nb,y,1\nq,y,1\nc,A,0\n"),
        ("g--h.csv", "Label,H,G\n1,A,a\n1,y,a\n1,y,b\n1,y,q\n0,A,c\n"),
        ("H--G.txt", "A a 1\ny a 1\ny b 1\ny q 1\nA c 0\n"),
        ("anchors.csv", "h,g,label\nA,a,1\ny,a,1\ny,b,1\ny,q,1\nA,c,0\n"),
    ],
)
def test_anchors(read, name, content):
    study = read(TWO | {f"alignments/{name}": content})
    [alignment] = study.alignments
    assert (alignment.name, alignment.pairs.tolist()) == ("g--h", [[0, 1], [0, 2], [1, 2]])
    assert alignment.non_anchors.tolist() == [[2, 1]]
    assert any("unknown node left out" in line and line.endswith(": 1") for line in study.notes)


def test_equal_ids_are_anchors_only_on_request(read):
    assert read(TWO).alignments == []
    assert read(TWO, align="names").alignments[0].pairs.tolist() == [[0, 1]]


def test_junk_is_skipped_and_other_tables_are_reported(read):
    junk = dict.fromkeys([".DS_Store", "g/~$edges.xlsx", "__MACOSX/g/edges.csv", "README.txt"], "x")
    study = read({"g/edges.csv": "source,target,wieght\na,b,1\n", "g/budget.csv": "x"} | junk)
    assert len(study.notes) == 2
    assert noted(study, "budget.csv: ignored")
    assert noted(study, "columns ignored: 'wieght'")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"g/feature.csv": "x"}, "feature.csv: is not read; call it features"),
        ({"g/nodes.xls": "x"}, "nodes.xls: is not read"),
        ({"k/edge.csv": EDGES}, "edge.csv: is not read"),
        ({"k/nodes.csv": "node\na\n"}, "expected edges.csv"),
        ({"g/edges.tsv": EDGES}, "holds the edges too"),
        ({"g/train.csv": EDGES}, "has edges and train"),
        ({"g/test.csv": EDGES}, "test needs a table called train"),
        ({"edges.csv": EDGES}, "holds both"),
        ({"overall/edges.csv": EDGES}, "cannot be called 'overall'"),
        ({"alignment/g--h.csv": "g,h\na,A\n"}, "anchors go in alignments/"),
        ({"g--h.csv": "g,h\na,A\n"}, "anchors go in alignments/"),
        ({"alignments/g--h.csv": "g,h\na,A\n", "alignments/h--g.csv": "g,h\na,A\n"}, "keep one"),
        ({"alignments/g--x.csv": "g,x\na,A\n"}, "names of two graphs"),
        ({"alignments/g--h.csv": "g,h\na,A\nb,7\n"}, "row 3: '7' matches the node '007' only as a number"),
        ({"alignments/g--h.csv": "g,h\nA,a\n"}, "row 2: .* swapped"),
        ({"alignments/g--h.csv": "g,h,label\na,A,2\n"}, "row 2: '2' .* neither 0 nor 1"),
        ({"alignments/g--h.csv": "g,h,label\na,A,1\na,A,0\n"}, "both 1 and 0"),
        (
            {"g/edges.csv": "source,target\në,b\n", "g/nodes.csv": "node\nb\ne\u0308\n"},
            "row 3: .* Unicode form",
        ),
        ({"g/nodes.csv": "node,name\na,Ada\nb,#N/A\n"}, "row 3: '#N/A' under 'name' .* error value"),
        ({"h/features.csv": "node,x\n7,1\n"}, "only as a number"),
        ({"g/features.csv": "node,x\nq,1\n"}, "none of its nodes has a link"),
        ({"g/features.csv": "node,x\na,1\na,2\n"}, "row 3: .* listed above"),
        ({"g/features.csv": "node,x\na,1\nb,\n"}, "row 3: '' under 'x' is not a finite number"),
        ({"g/features.csv": "node,x\na,1\nTotal,1\n"}, "row 3: .* totals"),
        ({"g/features.csv": ",node,x\n0,a,1\n"}, "has no heading"),
        ({"g/edges.csv": "source,target,weight\na,b,1\nb,c,inf\n"}, "row 3: 'inf'"),
        ({"g/edges.csv": "source;target;weight\na;b;1.250\n"}, "row 2: .*dataset.decimal=point"),
        ({"g/edges.csv": "source,target,time\na,b,01/02/2024\n"}, "row 2: .* not a date"),
        ({"g/edges.csv": "source,target,time\na,b,2024-01-01\nb,c,now\n"}, "row 3: .* not a date"),
        ({"g/edges.csv": "1 2 1082040961\n"}, "dataset.columns.time=3"),
        ({"g/edges.csv": "source,target\na,a\n"}, "no link is left"),
        ({"g/edges.csv": "source,target\n"}, "no rows"),
        ({"g/edges.csv": "a b 1 2020\n", "h/edges.csv": "a b 1 2020-01-01\n"}, "one has dates"),
    ],
)
def test_bad_folders_are_refused(read, files, message):
    with pytest.raises(CrossnetError, match=message):
        read(TWO | files)


@pytest.mark.parametrize(
    "settings",
    [
        {"directed": ["x"]},
        {"align": "name"},
        {"columns": {"wieght": "n"}},
        {"columns": {"weight": "n"}},
        {"columns": {"source": "target"}},
        {"header": "maybe"},
        {"encoding": "klingon"},
        {"decimal": ","},
    ],
)
def test_bad_settings_are_named(read, settings):
    with pytest.raises(CrossnetError, match=f"dataset.{next(iter(settings))}"):
        read(TWO, **settings)
