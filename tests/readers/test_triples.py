import re
import shutil
import subprocess
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

from crossnet.config.binding import bind_target
from crossnet.data import build
from crossnet.errors import CrossnetError
from crossnet.readers.graphs.folder import read_graphs, read_knowledge_graphs
from crossnet.readers.graphs.objects import make_study
from crossnet.readers.graphs.reading import TRIPLE_ROLES

ROOT = Path(__file__).parents[2]
HEADED = "head,relation,tail\nb,s,c\na,r,b\nc,r,a\n"
BARE = "b\ts\tc\na\tr\tb\nc\tr\ta\n"
RELATION_LAST = "b\tc\ts\na\tb\tr\nc\ta\tr\n"
LINKS = "source,target\na,b\n"
FACTS = ["arb", "bsc", "cra"]
FRAME = pd.DataFrame(map(list, FACTS), columns=["head", "relation", "tail"])


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return tmp_path

    return write


def facts(graph, links=None):
    links = graph.links if links is None else links
    head, tail = graph.nodes[links.pairs].T
    return list(head + graph.relations[links.relation] + tail)


def test_the_config_lists_every_setting(write):
    settings = OmegaConf.to_container(OmegaConf.load(ROOT / "conf/dataset/triples.yaml").dataset)
    assert tuple(settings["columns"]) == TRIPLE_ROLES
    settings["path"] = str(write({"g/triples.csv": HEADED}) / "g/triples.csv")
    assert facts(bind_target(settings, "dataset")().graphs["g"]) == FACTS


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (HEADED, None),
        ("Tail;Head;Relation;weight\nb;a;r;1\nc;b;s;2\na;c;r;3\n", None),
        (HEADED.replace("head,relation,tail", "s,p,o"), {"head": "s", "relation": "p", "tail": "o"}),
        (BARE, None),
        (RELATION_LAST, {"tail": 2, "relation": 3}),
        ("3\n" + RELATION_LAST.replace("\t", " "), {"tail": 2, "relation": 3}),
    ],
)
def test_forms_of_one_table(write, content, columns):
    graph = read_knowledge_graphs(write({"g/edges.txt": content}), columns=columns).graphs["g"]
    assert (facts(graph), list(graph.relations), graph.directed) == (FACTS, ["r", "s"], True)


def test_repeats_merge_but_loops_inverses_and_parallel_relations_stay(write):
    study = read_knowledge_graphs(write({"g/edges.csv": HEADED + "a,r,b\na,r,a\nb,r,a\na,s,b\n"}))
    assert facts(study.graphs["g"]) == ["ara", "arb", "asb", "bra", "bsc", "cra"]
    assert study.notes[0].endswith("repeated triples merged: 1")


def test_relations_that_look_alike_are_counted(write):
    study = read_knowledge_graphs(write({"g/edges.csv": HEADED + "a,R,b\n"}))
    assert study.notes[0].startswith("g relations: ids kept apart")


def test_training_triples_do_not_depend_on_the_test_file(write):
    graph = read_knowledge_graphs(write({"g/train.txt": BARE, "g/test.txt": "a\tr\tb\nA\tq\tb\n"})).graphs[
        "g"
    ]
    assert (facts(graph), facts(graph, graph.test), graph.own_split) == (FACTS, ["Aqb"], True)
    assert list(graph.relations) == ["q", "r", "s"]


def test_nodes_features_and_anchors_are_read_as_for_graphs(write):
    files = {
        "g/edges.csv": HEADED,
        "g/nodes.csv": "node,name\na,Ada\nz,Zed\n",
        "g/features.csv": "node,x\na,0\nb,1\n",
        "h/edges.csv": "head,relation,tail\nada,q,y\n",
        "alignments/g--h.csv": "g,h\nc,y\n",
    }
    study = read_knowledge_graphs(write(files), align="names")
    assert study.graphs["g"].features[:, 0].tolist() == [-1, 1, 0, 0]
    assert study.alignments[0].pairs.tolist() == [[0, 0], [2, 1]]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_graphs, HEADED, "holds triples.*dataset=triples"),
        (read_graphs, BARE, "look like triples; give dataset=triples"),
        (read_graphs, "01\t_r\t02\n02\t_r\t03\n03\t_r\t01\n", "look like triples; give dataset=triples"),
        (read_knowledge_graphs, LINKS, "holds plain links.*dataset=graphs"),
        (read_knowledge_graphs, "1 2\n2 3\n", "dataset=graphs"),
        (read_knowledge_graphs, "1 2 0.5\n2 3 0.7\n", "dataset=graphs"),
        (read_knowledge_graphs, RELATION_LAST, "dataset.columns.tail=2 dataset.columns.relation=3"),
        (read_knowledge_graphs, "4\n" + BARE, "row 1: counts 4 rows, but 3 follow"),
        (read_knowledge_graphs, "subject\tpredicate\tobject\n" + BARE, "row 1: cannot tell whether"),
        (read_knowledge_graphs, HEADED + "a,,b\n", "row 5: a blank id under relation"),
    ],
)
def test_doubtful_tables_are_refused(write, read, content, message):
    with pytest.raises(CrossnetError, match=rf"edges\.txt.*{message}"):
        read(write({"g/edges.txt": content}))


def test_too_many_relations_are_refused(monkeypatch):
    monkeypatch.setattr(build, "MAX_RELATIONS", 1)
    with pytest.raises(CrossnetError, match="over 1 relations"):
        make_study(FRAME)


def test_objects_in_memory():
    network = nx.MultiDiGraph([(head, tail, {"relation": relation}) for head, relation, tail in FACTS])
    study = make_study({"g": FRAME, "h": network}, align="names")
    assert [facts(graph) for graph in study.graphs.values()] == [FACTS, FACTS]
    assert facts(make_study(pd.DataFrame(np.array(FRAME)), triples=True).graphs["graph"]) == FACTS
    with pytest.raises(CrossnetError, match=r"^h edges: holds plain links in a study of triples"):
        make_study({"g": FRAME, "h": nx.path_graph(3)})


@pytest.mark.skipif(not shutil.which("awk"), reason="the recipes are shell commands")
def test_the_recipes_for_the_papers_pairs(write):
    freebase = "/m/1\t/film/actor\t/m/2\n", "/m/2\t/film/actor\t/m/3\n", "/m/3\t/film/actor\t/m/1\n"
    yago = "A\tknows\tB_(film)\n", "B_(film)\tknows\tC\n", "C\tknows\tA\n"
    wordnet = "01\t_hyponym\t02\n", "02\t_hyponym\t03\n", "03\t_hyponym\t01\n"
    dbpedia = "Ice_hockey\tParis,_Texas\tin\n", "Paris,_Texas\tX\tin\n", "X\tIce_hockey\tin\n"
    files = {
        "YAGO15K_SameAsLink.txt": "/m/2 <SameAs> <http://yago-knowledge.org/resource/B_(film)> .\n",
        "entity2text.txt": "01\tstool, a seat\n02\tice hockey, a game, on ice\n",
    }
    for part, *lines in zip(("train", "valid", "test"), freebase, yago, wordnet, dbpedia, strict=True):
        names = ("FB15k/freebase_mtr100_mte100-", "YAGO/", "WN18/", "DBpedia500/")
        files |= {f"{name}{part}.txt": line for name, line in zip(names, lines, strict=True)}
    root = write(files)
    for recipe in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/datasets.md").read_text("utf-8"), re.S):
        subprocess.run(["sh", "-ec", re.sub("(?m)^crossnet .*", "", recipe)], cwd=root, check=True)

    for study, expected in (
        (read_knowledge_graphs(root / "fb15k_yago", header=False), ["/m/2", "B_(film)"]),
        (read_knowledge_graphs(root / "wn18_dbpedia500", "names", header=False), ["Ice_hockey", "02"]),
    ):
        (pair,) = study.alignments[0].pairs
        assert [
            graph.nodes[node] for graph, node in zip(study.graphs.values(), pair, strict=True)
        ] == expected
        assert [(len(graph.relations), len(graph.test)) for graph in study.graphs.values()] == [(1, 1)] * 2
