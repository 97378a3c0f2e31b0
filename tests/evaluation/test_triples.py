from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import rankdata

from crossnet.data.build import make_alignment
from crossnet.data.matrices import as_facts
from crossnet.data.split import GraphSplit, HeldOut, Split, SplitSettings, split_study
from crossnet.data.study import Graph, Links, Study
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.triples import TripleExam
from crossnet.features.rules import TERMS
from crossnet.scoring.triples import TripleScorer
from crossnet.training.calibration import calibrated


def links(facts):
    facts = np.array(facts).reshape(-1, 3)
    return Links.union([Links(facts[:, ::2], relation=facts[:, 1])])


def graph(name, facts, size, relations):
    return Graph(
        name, np.arange(size).astype(str), links(facts), True, relations=np.array(list(relations), object)
    )


def random_split(size, count, seed=0):
    facts = np.random.default_rng(seed).integers([size, 3, size], size=(count, 3))
    return split_study(Study("test", {"g": graph("g", facts, size, "pqr")}), SplitSettings())


def tied_scorer(size, relations=3):
    """Small whole numbers, so that many scores tie exactly."""
    vectors, ways = (torch.randint(-1, 2, (rows, 4)).float() for rows in (size, 2 * relations))
    return TripleScorer(vectors, torch.ones(size, dtype=bool), ways, torch.tensor(2))


@pytest.mark.parametrize("known", ["all", "train_valid", "train", None])
def test_ranks_agree_with_pykeen(known, monkeypatch, tmp_path):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import FixedModel
    from pykeen.triples import KGInfo

    torch.manual_seed(0)
    split, scorer = random_split(15, 300), tied_scorer(15)
    cube = scorer.rows(np.argwhere(np.ones((15, 6)))).view(15, 6, 15)

    class SameScores(FixedModel):
        def score_t(self, hr_batch, **_):
            return cube[hr_batch[:, 0], hr_batch[:, 1]]

        def score_h(self, rt_batch, **_):
            return cube[rt_batch[:, 1], rt_batch[:, 0] + 3]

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
    ours = TripleExam(split, "g", "test", EvaluationSettings(filter=known or "all")).metrics(scorer)
    for side, prefix in (("both", ""), ("tail", "tail_"), ("head", "head_")):
        for metric in ("mrr", "hits@1", "hits@3", "hits@10"):
            expected = np.mean([each.get_metric(f"{side}.realistic.{metric}") for each in theirs])
            assert ours[f"{'' if known else 'raw_'}{prefix}{metric}"] == pytest.approx(expected, abs=1e-6)


def test_relation_ranks_leave_out_the_pairs_other_relations():
    torch.manual_seed(0)
    split, scorer = random_split(8, 150), tied_scorer(8)
    exam = TripleExam(split, "g", "test", EvaluationSettings())
    known, ranks = as_facts(exam.graph.links).tolist(), []
    for head, relation, tail in as_facts(exam.links).tolist():
        facts = [
            [head, relation, tail],
            *([head, other, tail] for other in range(3) if [head, other, tail] not in known),
        ]
        ranks.append(rankdata(-scorer.triples(np.array(facts)))[0])
    metrics = exam.metrics(scorer)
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
    exam = TripleExam(Split(graphs, [anchors]), "a", "test", EvaluationSettings())
    assert dict(zip(map(tuple, test.pairs.tolist()), exam.mirrored, strict=True)) == {
        (0, 1): 1,
        (1, 3): 0,
        (2, 3): 1,
    }
    metrics = exam.baselines(tied_scorer(4, 1))["look_up"]
    # Asked for (1, p, ?), node 0 is linked elsewhere and so no rival. The answer ties with two more.
    assert (metrics["mirrored_tail_mrr"], metrics["new_tail_mrr"]) == pytest.approx((1, 1 / 2))


def test_a_sparse_graph_is_split_at_its_real_sizes_and_unseen_entities_are_counted():
    facts = [[node, 0, node + 5] for node in range(200)]
    split = split_study(Study("test", {"g": graph("g", facts, 205, "p")}), SplitSettings())
    each = split.graphs["g"]
    assert [len(each.train), *(len(held.links) for held in each.held_out.values())] == [160, 20, 20]
    unseen = (~np.isin(each.held_out["test"].links.pairs, each.train.pairs).all(axis=1)).sum()
    assert split.notes == [f"g: test links at a node with no training link: {unseen}"]
    assert TripleExam(split, "g", "test", EvaluationSettings()).sizes()["ranked_links"] == 20


def test_calibration_finds_the_term_that_predicts():
    """Another graph holds every validation triple, and the embedding is noise."""
    torch.manual_seed(0)
    split = random_split(60, 900)
    train, valid = as_facts(split.graphs["g"].train), as_facts(split.graphs["g"].held_out["valid"].links)
    scorer = tied_scorer(60).with_rules(np.concatenate([train, valid + np.array([0, 6, 0])]))
    scorer = replace(scorer, mix=torch.eye(1, len(TERMS)).repeat(2, 1))
    exam = TripleExam(split, "g", "valid", EvaluationSettings())
    assert exam.metrics(scorer)["tail_mrr"] < 0.2 < 0.5 < exam.metrics(calibrated(scorer, exam))["tail_mrr"]
