import numpy as np
import pandas as pd
import pytest
import torch

from crossnet import make_study
from crossnet.data.links import Links
from crossnet.data.node_types import non_links_of, possible_pairs, type_classes, types_in
from crossnet.data.split import SplitSettings, split_study
from crossnet.data.study import Alignment, Graph
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.results import evaluators
from crossnet.ops.sampling import NonLinks
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.triples import TripleScorer


@pytest.mark.parametrize("seed", range(10))
def test_typed_non_links_agree_with_brute_force(seed):
    random = np.random.default_rng(seed)
    types, allowed = random.choice([0, 1, 3], 12), random.random((5, 5)) < 0.5  # two types have no node
    allowed[types[0], types[1]] = True
    taken = random.integers(12, size=(2, 40))
    expected = allowed[types][:, types]
    expected[tuple(taken)] = False
    found = NonLinks.typed(*map(torch.tensor, (taken, types, allowed)))
    assert sorted(found.at(torch.arange(found.count)).T.tolist()) == np.argwhere(expected).tolist()
    assert expected[tuple(found.sample(100).numpy())].all()


def typed(name, types, names):
    links = Links(np.array([[0, 1]]))
    return Graph(name, np.arange(len(types)).astype(str), links, types=np.array(types), type_names=names)


def test_types_correspond_by_name_or_by_more_than_stray_anchors():
    a = typed("a", [0] * 30 + [1] * 30 + [2, 3], ("user", "book", "tag", ""))
    b = typed("b", [0] * 30 + [1] * 30 + [2, 3], ("film", "person", "tag", ""))
    anchors = np.array([*((user, user + 30) for user in range(25)), (29, 0)])
    classes = type_classes({"a": a, "b": b}, [Alignment("a", "b", anchors)])
    assert np.argwhere(classes["a"][:, None] == classes["b"]).tolist() == [[0, 1], [2, 2]]
    assert types_in(b, a, anchors)[[0, 30, 60, 61]].tolist() == [1, 4, 2, 4]


def typed_study(kind):
    """Types 0 and 1 are linked, and so are 1 and 2; in triples, each pair under a relation of its own."""
    random = np.random.default_rng(0)
    first = random.integers(2, size=900)
    pairs = 3 * random.integers(40, size=(900, 2)) + np.column_stack([first, first + 1])
    links = pd.DataFrame(pairs, columns=["head", "tail"] if kind == "triples" else ["source", "target"])
    links = links.assign(relation=first) if kind == "triples" else links
    nodes = pd.DataFrame({"node": range(120), "type": np.arange(120) % 3})
    graphs, lists = ({"g": each, "other": each[:700]} for each in (links, nodes))
    return make_study(graphs, nodes=lists, directed=kind == "directed", align="names")


@pytest.mark.parametrize("kind", ["undirected", "directed"])
@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_negatives_join_only_types_that_links_join(kind, protocol):
    split = split_study(typed_study(kind), SplitSettings())
    for part in ("valid", "test"):
        evaluator = evaluators(split, part, EvaluationSettings(protocol))["g"]
        graph, negatives = evaluator.graph, np.concatenate(list(evaluator.negatives.values()))
        steps = np.diff(graph.types[negatives])
        assert len(negatives) > 50 and set((steps if graph.directed else abs(steps)).ravel()) == {1}
        assert not np.isin(Links(negatives).keys, split.graphs["g"].known(part).keys).any()
    assert possible_pairs(graph, graph.links, np.ones(120, bool)) == 2 * 40 * 40
    orders = 1 if graph.directed else 2
    assert non_links_of(graph, graph.links.pairs).count == orders * (2 * 40 * 40 - len(graph.links))


@pytest.mark.parametrize("kind", ["undirected", "directed", "triples"])
def test_answers_are_ranked_among_the_types_that_fit(kind):
    torch.manual_seed(0)
    split = split_study(typed_study(kind), SplitSettings())
    evaluator = evaluators(split, "test", EvaluationSettings("paper"))["g"]
    graph, inputs = evaluator.graph, (torch.randn(120, 4), torch.ones(120, dtype=bool))
    scorer = TripleScorer(*inputs, torch.randn(4, 4), 1) if kind == "triples" else DotScorer(*inputs, 0)
    known, expected = set(map(tuple, graph.links.tuples)), []
    known |= set() if graph.directed else {link[::-1] for link in known}
    for end in (1, 0):
        for link in evaluator.links.tuples:
            fits = graph.types == graph.types[link[end]]
            fits = fits if graph.directed else abs(graph.types - graph.types[link[1 - end]]) == 1
            others = np.where(np.arange(len(link)) == end, np.flatnonzero(fits)[:, None], link)
            scores = scorer.scores(np.array([link, *(it for it in others if tuple(it) not in known)]), end)
            expected.append(1 + (scores > scores[0]).sum())
    assert evaluator.ranks(scorer).filtered.ravel().tolist() == expected
