import sys
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
import torch
from scipy.stats import rankdata

from crossnet.data.build import make_alignment
from crossnet.data.matrices import with_inverses
from crossnet.data.split import GraphSplit, HeldOut, Split, SplitSettings, split_study
from crossnet.data.study import Graph, Links, Study
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.results import evaluate_part
from crossnet.evaluation.triples import TripleEvaluator
from crossnet.scoring.baselines import triple_baselines
from crossnet.scoring.triples import TripleScorer
from crossnet.training.calibration import calibrated


def links(facts):
    facts = np.array(facts).reshape(-1, 3)
    return Links.union([Links(facts[:, ::2], relation=facts[:, 1])])


def as_facts(links):
    """Head, relation and tail."""
    return links.tuples[:, [0, 2, 1]]


def graph(name, facts, size, relations):
    return Graph(
        name, np.arange(size).astype(str), links(facts), True, relations=np.array(list(relations), object)
    )


def random_split(size, count, seed=0):
    facts = np.random.default_rng(seed).integers([size, 3, size], size=(count, 3))
    return split_study(Study("test", {"g": graph("g", facts, size, "pqr")}), SplitSettings())


def tied_scorer(size, relations=3):
    """Small whole numbers, so that many scores tie exactly."""
    vectors, both_ways = (torch.randint(-1, 2, (rows, 4)).float() for rows in (size, 2 * relations))
    return TripleScorer(vectors, torch.ones(size, dtype=bool), both_ways, 2)


@pytest.mark.parametrize("known", ["all", "train_valid", "train", None])
def test_ranks_agree_with_pykeen(known, monkeypatch, tmp_path):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    monkeypatch.setitem(sys.modules, "torch_geometric", None)  # optional to PyKEEN; fails on torch 2.16
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import FixedModel
    from pykeen.triples import KGInfo

    torch.manual_seed(0)
    split, scorer = random_split(15, 300), tied_scorer(15)
    queries = np.argwhere(np.ones((15, 3)))[:, [0, 0, 1]]
    heads, tails = (scorer.ranking(end, np.arange(15))(queries).view(15, 3, 15) for end in (0, 1))

    class SameScores(FixedModel):
        def score_t(self, hr_batch, **_):
            return tails[hr_batch[:, 0], hr_batch[:, 1]]

        def score_h(self, rt_batch, **_):
            return heads[rt_batch[:, 1], rt_batch[:, 0]]

    parts = split.graphs["g"].train, *(held.links for held in split.graphs["g"].held_out.values())
    train, valid, test = (torch.tensor(as_facts(part)) for part in parts)
    model = SameScores(triples_factory=KGInfo(15, 3, create_inverse_triples=False))
    evaluator = RankBasedEvaluator()
    filters = {"train": [train], None: [train[:0]]}.get(known, [train, valid])
    # PyKEEN always filters the triples that it is given, so without that it is given one at a time.
    groups = [test] if known == "all" else test.split(1)
    theirs = [
        evaluator.evaluate(model, some, batch_size=8, use_tqdm=False, additional_filter_triples=filters)
        for some in groups
    ]
    ours = TripleEvaluator(split, "g", "test", EvaluationSettings(filter=known or "all")).metrics(scorer)
    for side, prefix in (("both", ""), ("tail", "tail_"), ("head", "head_")):
        for metric in ("mrr", "hits@1", "hits@3", "hits@10"):
            expected = np.mean([each.get_metric(f"{side}.realistic.{metric}") for each in theirs])
            assert ours[f"{'' if known else 'raw_'}{prefix}{metric}"] == pytest.approx(expected, abs=1e-6)


def test_relation_ranks_leave_out_the_pairs_other_relations():
    torch.manual_seed(0)
    split, scorer = random_split(8, 150), tied_scorer(8)
    evaluator = TripleEvaluator(split, "g", "test", EvaluationSettings())
    known, ranks = as_facts(evaluator.graph.links).tolist(), []
    for head, relation, tail in as_facts(evaluator.links).tolist():
        facts = [
            [head, relation, tail],
            *([head, other, tail] for other in range(3) if [head, other, tail] not in known),
        ]
        ranks.append(rankdata(-scorer.scores(np.array(facts)[:, [0, 2, 1]]))[0])
    metrics = evaluator.metrics(scorer)
    assert metrics["relation_mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert metrics["raw_relation_mrr"] < metrics["relation_mrr"]


def test_the_look_up_baseline_and_mirrored_triples_worked_by_hand():
    """b's nodes are a's in reverse. It holds one test triple as it is, and another's ends under `z`."""
    test = links([[0, 0, 1], [2, 0, 3], [1, 0, 3]])
    a = graph("a", [[0, 0, 2], *as_facts(test)], 4, "p")
    b = graph("b", [[3, 1, 2], [0, 2, 1], [3, 0, 0]], 4, "opz")
    graphs = {
        "a": GraphSplit(a, links([[0, 0, 2]]), {"test": HeldOut(test, np.empty((0, 2)))}),
        "b": GraphSplit(b, b.links, {}),
    }
    anchors = make_alignment("a", "b", np.array([[0, 3], [1, 2], [2, 1], [3, 0]]))
    evaluator = TripleEvaluator(Split(graphs, [anchors]), "a", "test", EvaluationSettings())
    assert dict(zip(map(tuple, test.pairs.tolist()), evaluator.mirrored, strict=True)) == {
        (0, 1): 1,
        (1, 3): 0,
        (2, 3): 1,
    }
    metrics = evaluator.baselines(tied_scorer(4, 1))["look_up"]
    # Asked for (1, p, ?), node 0 is linked elsewhere and so no negative. The answer ties with two more.
    assert (metrics["mirrored_tail_mrr"], metrics["new_tail_mrr"]) == pytest.approx((1, 1 / 2))


def test_a_sparse_graph_is_split_at_its_real_sizes_and_unseen_entities_are_counted():
    facts = [[node, 0, node + 5] for node in range(200)]
    split = split_study(Study("test", {"g": graph("g", facts, 205, "p")}), SplitSettings())
    each = split.graphs["g"]
    assert [len(each.train), *(len(held.links) for held in each.held_out.values())] == [160, 20, 20]
    unseen = (~np.isin(each.held_out["test"].links.pairs, each.train.pairs).all(axis=1)).sum()
    assert split.notes == [f"g: test links at a node with no training link: {unseen}"]
    assert TripleEvaluator(split, "g", "test", EvaluationSettings()).sizes()["ranked_links"] == 20


def test_calibration_finds_the_term_that_predicts():
    """Another graph holds every validation triple, and the embedding is noise."""
    torch.manual_seed(0)
    split = random_split(60, 900)
    train, valid = split.graphs["g"].train.tuples, split.graphs["g"].held_out["valid"].links.tuples
    facts = np.concatenate([with_inverses(train, 3), valid + np.array([0, 0, 6])])
    scorer = tied_scorer(60).with_rules(facts)
    scorer = replace(scorer, weights={name: [float(name == "embedding")] * 2 for name in scorer.weights})
    evaluator = TripleEvaluator(split, "g", "valid", EvaluationSettings())
    assert (
        evaluator.metrics(scorer)["tail_mrr"]
        < 0.2
        < 0.5
        < evaluator.metrics(calibrated(scorer, evaluator))["tail_mrr"]
    )


def test_metrics_by_relation_agree_with_counting_whatever_the_names():
    torch.manual_seed(0)
    names = ["/film/genre", "a_links", "同僚 %2F"]
    facts = np.random.default_rng(0).integers([15, 3, 15], size=(250, 3))
    split = split_study(Study("test", {"g": graph("g", facts, 15, names)}), SplitSettings())
    scorer, known, ranks = tied_scorer(15), set(map(tuple, facts[:, [0, 2, 1]])), {name: [] for name in names}
    for triple in split.graphs["g"].held_out["test"].links.tuples:
        for end in (0, 1):
            others = np.where(np.arange(3) == end, np.arange(15)[:, None], triple)
            rows = np.array([triple, *(each for each in others if tuple(each) not in known)])
            ranks[names[triple[2]]].append(rankdata(-scorer.scores(rows, end))[0])
    metrics = evaluate_part({"g": scorer}, split, "test", ["g"], EvaluationSettings(baselines=False))
    assert {key.count("/") for key in metrics} == {2}
    found = {unquote(key.removeprefix("test/g/by_relation_")): value for key, value in metrics.items()}
    for name, some in ranks.items():
        assert found[f"{name}_links"] == len(some) / 2
        assert found[f"{name}_mrr"] == pytest.approx(np.mean(1 / np.array(some)))


def test_popularity_and_rules_agree_with_dense_formulas():
    split = random_split(12, 200)
    facts = np.zeros((6, 12, 12))
    heads, tails, relations = split.graphs["g"].train.tuples.T
    facts[relations, heads, tails] = facts[relations + 3, tails, heads] = 1
    counts, linked = facts.sum(1)[:, None].repeat(12, axis=1), facts.any(0) * 1.0
    implied = np.einsum("rht,sht->rs", facts, facts) * (1 - np.eye(6)) / (facts.sum((1, 2)) + 3)
    confidence = (implied[:, :, None, None] * facts).max(1)
    shared = np.log1p(100 * linked / linked.sum(1) @ linked)
    rules = 4 * confidence + 2.5 * confidence**0.5 + (counts > 0) + 0.5 * np.log1p(counts) + 0.3 * shared
    baselines, queries = triple_baselines(split, "g"), np.argwhere(np.ones((3, 12)))[:, [1, 1, 0]]
    assert list(baselines) == ["popularity", "rules"]
    for baseline, expected in zip(baselines.values(), (counts, rules), strict=True):
        for end, table in ((1, expected[:3]), (0, expected[3:])):
            np.testing.assert_allclose(
                baseline.ranking(end, np.arange(12))(queries), table.reshape(-1, 12), rtol=1e-5
            )
        triples = np.argwhere(np.ones((3, 12, 12)))[:, [1, 2, 0]]
        np.testing.assert_allclose(baseline.scores(triples, 1), expected[:3].ravel(), rtol=1e-5)
