"""The knowledge-graph models against dense formulas, and ties and rules against cases worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from crossnet.models.triples.candidates import Candidates
from torch.nn.functional import cross_entropy, softplus

from crossnet.alignment.entities import AnchorUse, Groups, find_ties
from crossnet.config.compose import compose
from crossnet.data.build import make_alignment
from crossnet.data.split import SplitSettings, split_study
from crossnet.data.study import Graph, Links, Study
from crossnet.features.rules import TERMS, Rules
from crossnet.models.model import LinkTask
from crossnet.models.tensors import Batch, BatchSettings
from crossnet.ops.messages import edge_sum, gathered_sum
from crossnet.readers.sets.demo_triples import demo_triples
from crossnet.readers.sets.multilingual import dbp5l
from crossnet.training.anchors import doubtful_alignments
from crossnet.training.optimizers import Adagrad
from crossnet.training.plan import Plan


def knowledge_graph(name, facts, size, relations):
    facts = np.array(facts)
    links = Links.union([Links(facts[:, ::2], relation=facts[:, 1])])
    return Graph(name, np.arange(size).astype(str), links, True, relations=np.array(list(relations), object))


def batch_of(study, steps=3):
    return Batch.of(split_study(study, SplitSettings(valid=0, test=0)), BatchSettings(least_steps=steps))


def make_task(**settings):
    """Two small graphs whose relations differ, but for `q`."""
    random = np.random.default_rng(0)
    graphs = {
        name: knowledge_graph(name, random.integers([size, len(labels), size], size=(20, 3)), size, labels)
        for name, size, labels in (("a", 7, "pq"), ("b", 6, "qrs"))
    }
    batch = batch_of(Study("test", graphs, [make_alignment("a", "b", np.array([[0, 1], [2, 3], [2, 4]]))]))
    torch.manual_seed(0)
    config = compose({"dataset": "demo_triples", "model": "separated", "encoder.width": 4, **settings})
    task = LinkTask(batch, Plan.of(config).recipe).double()
    with torch.no_grad():
        for weight in task.parameters():
            weight += 0.5 * torch.randn_like(weight)
    return task, batch


def dense_rgcn(task, name, facts, size, relations):
    """Eq. 17 with one adjacency matrix and one weight matrix for each relation and each inverse."""
    adjacency = torch.zeros(2 * relations, size, size, dtype=torch.float64)
    for head, relation, tail in facts:
        adjacency[relation, head, tail] = adjacency[relations + relation, tail, head] = 1
    adjacency = adjacency / adjacency.sum((0, 2)).clamp(min=1)[:, None]
    inputs, encoder = task.inputs[name], task.encoders[name]
    hidden = inputs.table() if inputs.projection is None else inputs.table() @ inputs.projection
    for depth, (layer, coefficients) in enumerate(zip(encoder.layers, encoder.coefficients, strict=True)):
        own, *bases = layer.weight.split(4, dim=1)
        weights = torch.einsum("rb,bij->rij", coefficients, torch.stack(bases))
        hidden = hidden.relu() if depth else hidden
        hidden = hidden @ own + (adjacency @ hidden @ weights).sum(0)
    return hidden


def assert_same_with_gradients(ours, expected, task):
    torch.testing.assert_close(ours, expected, rtol=1e-5, atol=1e-5)
    weights = list(task.parameters())
    gradients = [torch.autograd.grad(loss, weights, materialize_grads=True) for loss in (ours, expected)]
    torch.testing.assert_close(
        *([each.to_dense() for each in side] for side in gradients), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("loss", ["softmax", "logistic"])
@pytest.mark.parametrize(("sharing", "step"), [("none", 0), ("both", 2), ("anchors", 5)])
def test_rgcn_with_distmult_hides_the_triples_of_the_step(sharing, step, loss):
    task, batch = make_task(
        sharing=sharing, **{"encoder.edge_dropout": 0, "decoder.n3": 0, "decoder.loss": loss}
    )
    graph = batch.graphs["b"]
    heads, relations, tails = targets = graph.at(step).targets
    others = [fact for fact in graph.facts().tolist() if fact not in targets.T.tolist()]
    assert len(others) == len(graph.facts()) - graph.per_step
    u, w = dense_rgcn(task, "b", others, 6, 3), task.decoders["b"].relations()
    cube = torch.einsum("hd,rd,td->hrt", u, w, u)
    scores, answers = (
        torch.cat([cube[heads, relations], cube[:, relations, tails].T]),
        torch.cat([tails, heads]),
    )
    right = torch.nn.functional.one_hot(answers, 6).bool()
    logistic = softplus(-scores[right]).mean() + softplus(scores[~right]).mean()
    expected = cross_entropy(scores, answers) if loss == "softmax" else logistic
    assert_same_with_gradients(task.losses(batch, "b", {}, step)["total"], expected, task)
    torch.testing.assert_close(
        task.embed(batch, "b")["b"], dense_rgcn(task, "b", graph.facts(), 6, 3), rtol=1e-5, atol=1e-5
    )


def as_complex(rows):
    return torch.complex(*rows.chunk(2, -1))


def test_complex_with_n3_and_reciprocal_relations():
    task, batch = make_task(model="bridge", **{"decoder.n3": 0.3})
    heads, relations, tails = batch.graphs["a"].targets
    u, (forth, back) = (
        as_complex(task.inputs["a"].table()),
        map(as_complex, task.decoders["a"].relations().chunk(2, 1)),
    )
    expected = 0
    for start, ways, end in ((heads, forth, tails), (tails, back, heads)):
        cubes = sum(each.abs().pow(3).sum(1).mean() for each in (u[start], ways[relations], u[end]))
        expected += (cross_entropy(((u[start] * ways[relations]) @ u.conj().T).real, end) + 0.3 * cubes) / 2
    assert_same_with_gradients(task.losses(batch, "a", {})["total"], expected, task)


def test_candidates_are_different_nodes_whose_weights_make_sums_unbiased():
    torch.manual_seed(0)
    candidates, totals = Candidates(torch.tensor([99, 0, 1, 0, 3, 0, 2]), 3), torch.zeros(7)
    assert (1 / candidates.weights).tolist() == pytest.approx([1, 1 / 6, 2 / 6, 1 / 6, 4 / 6, 1 / 6, 3 / 6])
    for _ in range(3000):
        nodes, weights, places = candidates(torch.arange(7))
        assert (places < 3).nonzero()[:, 0].equal(nodes) and places[nodes].tolist() == [0, 1, 2]
        totals[nodes] += weights
    assert (totals / 3000).tolist() == pytest.approx([1] * 7, abs=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_the_answer_and_the_asker_count_once_among_sampled_candidates(seed):
    task, batch = make_task(model="single", decoder={"n3": 0, "negatives": 3})
    graph = batch.graphs["a"]
    heads, relations, tails = graph.targets
    answers, queries = (
        torch.cat([tails, heads]),
        torch.stack([torch.cat([heads, tails]), torch.cat([relations, relations + 2])], 1),
    )
    scores = task.export(batch, "a")["a"].rows(queries.numpy())
    torch.manual_seed(seed)
    nodes, weights, _ = task.decoders["a"].candidates(answers)
    counts = torch.zeros_like(scores).index_copy(1, nodes, weights.expand(len(scores), -1))
    counts = counts.scatter(1, torch.stack([answers, queries[:, 0]], dim=1), 1)
    torch.manual_seed(seed)
    torch.testing.assert_close(
        task.losses(batch, "a", {})["total"], cross_entropy(scores + counts.log(), answers)
    )


def test_an_epoch_trains_on_every_triple():
    _, batch = make_task()
    for graph in batch.graphs.values():
        seen = torch.cat([graph.at(step).targets for step in range(batch.steps_per_epoch)], dim=1)
        assert seen.unique(dim=1).equal(graph.triples.unique(dim=1))


def test_graphs_share_bases_and_keep_their_coefficients():
    task, _ = make_task(sharing="w2")
    a, b = task.encoders.values()
    assert a.layers[1] is b.layers[1] and a.layers[0] is not b.layers[0]
    assert (a.coefficients.shape, b.coefficients.shape) == ((2, 4, 2), (2, 6, 2))


def test_tied_entities_and_relations_are_one_vector():
    task, _ = make_task(model="bridge")

    def equal_rows(one, other):
        return (one[:, None] == other).all(2).nonzero().tolist()

    assert equal_rows(*(inputs.table() for inputs in task.inputs.values())) == [[0, 1], [2, 3]]
    assert equal_rows(*(decoder.relations() for decoder in task.decoders.values())) == [[1, 0]]


def test_a_chain_of_many_to_many_anchors_does_not_collapse():
    groups = Groups({"a": 50, "b": 50})
    groups.join(np.array([(node, 50 + other) for node in range(50) for other in (node, min(node + 1, 49))]))
    assert np.bincount(np.concatenate(list(groups.ids().values()))).tolist() == [2] * 50


def test_withheld_anchors_and_renamed_relations_are_found():
    study = demo_triples(anchors=0.4)
    ties = find_ties(batch := batch_of(study), AnchorUse(extended=frozenset(batch.anchors)), 5, 0.2)
    ties = ties.spread(batch.kept)
    en, ja = study.graphs["en"], study.graphs["ja"]
    in_en, in_ja = ties.inferred("en", "ja").T
    given = next(each.pairs for each in study.alignments if each.name == "en--ja")
    assert len(in_en) > len(given) / 5 and not np.isin(in_en, given[:, 0]).any()
    assert (en.nodes[in_en] == ja.nodes[in_ja]).mean() > 0.7  # the generator's ids are the truth
    assert set(ties.relations["ja"]) < set(ties.relations["en"])


def test_shuffled_anchors_are_left_out(train):
    study, random = demo_triples(), np.random.default_rng(0)
    shuffled = [
        make_alignment(
            each.left, each.right, np.column_stack([each.pairs[:, 0], random.permutation(each.pairs[:, 1])])
        )
        for each in study.alignments
    ]
    run = train(replace(study, alignments=shuffled), **{"trainer.max_steps": 60, "encoder.width": 32})
    assert run.dropped == ["en--fr", "en--ja", "fr--ja"] and not run.guesses


def test_rules_worked_by_hand():
    # Way 0 is our own relation; way 2 is another graph's, which holds three pairs, two of them ours too.
    own = [[0, 0, 1], [2, 0, 1], [1, 1, 0], [1, 1, 2]]
    rules = Rules(np.array([*own, [0, 2, 1], [2, 2, 1], [3, 2, 0]]), size=4, ways=2)
    place, pairs = rules.find(np.array([0, 3, 1]), np.array([3, 0, 0]))
    assert place.tolist() == [1, 2]
    np.testing.assert_allclose(
        rules.link_terms(pairs, np.array([0, 0])), [[1 / 3, 3**-0.5, 0, 1], [0, 0, 1, 0]]
    )
    assert rules.answers.toarray().tolist() == [[0, 2, 0, 0], [1, 0, 1, 0]]
    assert rules.shared.pairs(np.array([[0, 2]])).tolist() == [50]  # through node 1, which has two neighbours


@pytest.mark.parametrize("model", ["separated", "bridge"])
def test_every_way_of_asking_gives_the_same_scores(model):
    task, batch = make_task(model=model)
    scorers = task.float().export(batch, "b")
    scorer = (scorers | task.with_rules(batch, scorers))["b"]
    if model == "bridge":
        scorer = replace(scorer, mix=torch.rand(2, len(TERMS)))
    cube = scorer.rows(np.argwhere(np.ones((6, 6)))).view(6, 6, 6).numpy()
    np.testing.assert_allclose(scorer.answers(np.argwhere(np.ones((6, 6, 6)))), cube.ravel(), atol=1e-3)
    both_ends = (cube[:, :3] + cube[:, 3:].transpose(2, 1, 0)) / 2
    np.testing.assert_allclose(scorer.triples(np.argwhere(np.ones((6, 3, 6)))), both_ends.ravel(), atol=1e-3)
    by_relation = scorer.relation_rows(np.argwhere(np.ones((6, 6)))).view(6, 6, 3)
    np.testing.assert_allclose(by_relation, both_ends.transpose(0, 2, 1), atol=1e-3)


@pytest.mark.parametrize("total", [edge_sum, gathered_sum])
def test_edge_sums_have_the_right_gradients(total):
    torch.manual_seed(0)
    source, weights = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((5, 3), 12))
    edges = torch.stack([torch.randint(4, (12,)), torch.randint(5, (12,))])
    matrix = torch.zeros(4, 5, dtype=torch.float64).index_put(tuple(edges), weights, accumulate=True)
    torch.testing.assert_close(total(source, edges, weights, 4), matrix @ source)
    assert torch.autograd.gradcheck(lambda values, scale: total(values, edges, scale, 4), (source, weights))


@pytest.mark.parametrize("sparse", [True, False])
def test_adagrad_agrees_with_torch(sparse):
    torch.manual_seed(0)
    start, picks, results = torch.randn(6, 3), torch.randint(5, (4, 7)), []
    for optimizer_class in (Adagrad, torch.optim.Adagrad):
        weight = start.clone().requires_grad_()
        optimizer = optimizer_class([{"params": [weight], "lr": 0.1}])
        for rows in picks:
            optimizer.zero_grad()
            ours = optimizer_class is Adagrad
            torch.nn.functional.embedding(rows, weight, sparse=sparse and ours).sin().sum().backward()
            optimizer.step()
        results.append(weight)
    torch.testing.assert_close(*results)


def copies(labels):
    """Two graphs with the same dense facts, and every anchor."""
    facts = np.random.default_rng(0).integers([40, 5, 40], size=(700, 3))
    graphs = {
        "a": knowledge_graph("a", facts, 40, labels),
        "b": knowledge_graph("b", facts * [1, -1, 1] + [0, 4, 0], 40, labels),
    }
    return batch_of(Study("test", graphs, [make_alignment("a", "b", np.arange(40).repeat(2))]))


def test_right_anchors_pass_the_check_in_dense_graphs_and_numbered_relations_are_matched_by_their_links():
    batch = copies("01234")
    assert not doubtful_alignments(batch)
    ties = find_ties(batch, AnchorUse(), rounds=1, margin=0.2)
    assert ties.nodes["a"].tolist() == ties.nodes["b"].tolist()
    assert ties.relations["a"].tolist() == ties.relations["b"][::-1].tolist()


def test_shuffled_anchors_on_real_graphs_with_hubs_are_in_doubt(real_data):
    study = dbp5l(["en", "es"])
    split = split_study(study, SplitSettings())
    (left, right), random = study.alignments[0].pairs.T, np.random.default_rng(0)
    for _ in range(20):
        shuffled = make_alignment("en", "es", np.column_stack([left, random.permutation(right)]))
        assert doubtful_alignments(Batch.of(replace(split, alignments=[shuffled]), BatchSettings()))
