"""The knowledge-graph models against dense formulas, and entities and rules against cases worked by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, softplus

from crossnet.alignment.aligners import AnchorUse, ByRareNeighbours
from crossnet.alignment.entities import DisjointSets
from crossnet.data.build import make_alignment
from crossnet.data.core import training_core
from crossnet.data.links import Links
from crossnet.data.split import split_study
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import Graph, Study
from crossnet.features.rules import RULE_WEIGHTS, Rules
from crossnet.models.samplers import EntitySampler
from crossnet.ops.messages import edge_sum, gathered_sum
from crossnet.readers.sets.demo_triples import demo_triples
from crossnet.readers.sets.multilingual import dbp5l
from crossnet.scoring.triples import HEAD, RELATION, TAIL
from crossnet.training.anchors import doubtful_alignments
from crossnet.training.optimizers import Adagrad


def knowledge_graph(name, facts, size, relations):
    facts = np.array(facts)
    links = Links.union([Links(facts[:, ::2], relation=facts[:, 1])])
    return Graph(name, np.arange(size).astype(str), links, True, relations=np.array(list(relations), object))


def unsplit(study):
    return split_study(study, SplitSettings(valid=0, test=0))


@pytest.fixture
def make_model(build):
    def make(types=None, **settings):
        """Two small graphs whose relations differ, but for `q`."""
        random = np.random.default_rng(0)
        graphs = {
            name: knowledge_graph(
                name, random.integers([size, len(labels), size], size=(20, 3)), size, labels
            )
            for name, size, labels in (("a", 7, "pq"), ("b", 6, "qrs"))
        }
        if types is not None:
            graphs["a"] = replace(
                graphs["a"], types=types, type_names=tuple(map(str, range(types.max() + 1)))
            )
        study = Study("test", graphs, [make_alignment("a", "b", np.array([[0, 1], [2, 3], [2, 4]]))])
        usual = {"dataset": "demo_triples", "model": "separated", "encoder.width": 4, "batch.least_steps": 3}
        model, steps = build(unsplit(study), True, **usual | settings)
        with torch.no_grad():
            for weight in model.double().parameters():
                weight += 0.5 * torch.randn_like(weight)
        return model, steps

    return make


def dense_rgcn(model, name, facts, size, relations):
    """Eq. 17 with one adjacency matrix and one weight matrix for each relation and each inverse."""
    adjacency = torch.zeros(2 * relations, size, size, dtype=torch.float64)
    for head, tail, relation in facts:
        adjacency[relation, head, tail] = adjacency[relations + relation, tail, head] = 1
    adjacency = adjacency / adjacency.sum((0, 2)).clamp(min=1)[:, None]
    inputs, encoder = model.inputs[name], model.encoders[name]
    hidden = inputs.table() if inputs.projection is None else inputs.table() @ inputs.projection
    for depth, (layer, coefficients) in enumerate(zip(encoder.layers, encoder.coefficients, strict=True)):
        own, *bases = layer.weight.split(4, dim=1)
        weights = torch.einsum("rb,bij->rij", coefficients, torch.stack(bases))
        hidden = hidden.relu() if depth else hidden
        hidden = hidden @ own + (adjacency @ hidden @ weights).sum(0)
    return hidden


def assert_same_with_gradients(ours, expected, model):
    torch.testing.assert_close(ours, expected, rtol=1e-5, atol=1e-5)
    weights = list(model.parameters())
    gradients = [torch.autograd.grad(loss, weights, materialize_grads=True) for loss in (ours, expected)]
    torch.testing.assert_close(
        *([each.to_dense() for each in side] for side in gradients), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("loss", ["softmax", "logistic"])
@pytest.mark.parametrize(("sharing", "step"), [("none", 0), ("both", 2), ("anchors", 5)])
def test_rgcn_with_distmult_hides_the_triples_of_the_step(make_model, sharing, step, loss):
    model, steps = make_model(
        sharing=sharing, **{"encoder.edge_dropout": 0, "decoder.n3": 0, "decoder.loss": loss}
    )
    triples, targets = model.data.graphs["b"].triples.T.tolist(), steps.draw("b", step=step).graphs["b"].links
    (heads, tails, relations), others = targets, [each for each in triples if each not in targets.T.tolist()]
    assert len(others) == len(triples) - -(-len(triples) // 3)
    u, w = dense_rgcn(model, "b", others, 6, 3), model.decoders["b"].relations()
    cube = torch.einsum("hd,rd,td->hrt", u, w, u)
    scores, answers = (
        torch.cat([cube[heads, relations], cube[:, relations, tails].T]),
        torch.cat([tails, heads]),
    )
    right = torch.nn.functional.one_hot(answers, 6).bool()
    logistic = softplus(-scores[right]).mean() + softplus(scores[~right]).mean()
    expected = cross_entropy(scores, answers) if loss == "softmax" else logistic
    assert_same_with_gradients(steps.losses("b", {}, step)["total"], expected, model)
    torch.testing.assert_close(
        model.embed("b")["b"], dense_rgcn(model, "b", triples, 6, 3), rtol=1e-5, atol=1e-5
    )


def as_complex(rows):
    return torch.complex(*rows.chunk(2, -1))


def test_complex_with_n3_and_reciprocal_relations(make_model):
    model, steps = make_model(model="bridge", **{"decoder.n3": 0.3})
    heads, tails, relations = steps.draw("a").graphs["a"].links
    u, (forth, back) = (
        as_complex(model.inputs["a"].table()),
        map(as_complex, model.decoders["a"].relations().chunk(2, 1)),
    )
    expected = 0
    for start, ways, end in ((heads, forth, tails), (tails, back, heads)):
        cubes = sum(each.abs().pow(3).sum(1).mean() for each in (u[start], ways[relations], u[end]))
        expected += (cross_entropy(((u[start] * ways[relations]) @ u.conj().T).real, end) + 0.3 * cubes) / 2
    assert_same_with_gradients(steps.losses("a")["total"], expected, model)


def test_negatives_are_different_nodes_whose_weights_make_sums_unbiased():
    torch.manual_seed(0)
    ends = torch.arange(7).repeat_interleave(torch.tensor([99, 0, 1, 0, 3, 0, 2]))
    sampler, totals = EntitySampler(SimpleNamespace(size=7, links=ends, triples=ends), 3), torch.zeros(7)
    assert (1 / sampler.weights).tolist() == pytest.approx([1, 1 / 6, 2 / 6, 1 / 6, 4 / 6, 1 / 6, 3 / 6])
    for _ in range(3000):
        nodes, weights, skip = sampler(torch.arange(7).expand(3, -1))
        places = skip[:7, 0]
        assert (places < 3).nonzero()[:, 0].equal(nodes) and places[nodes].tolist() == [0, 1, 2]
        totals[nodes] += weights
    assert (totals / 3000).tolist() == pytest.approx([1] * 7, abs=0.15)


def scores_and_ends(model, drawn):
    """For the tails and then the heads of graph a's triples: (q, n) scores, the answers and the askers."""
    triples, scorer = drawn.graphs["a"].links, model.export("a")["a"]
    scores = torch.cat([scorer.ranking(end, np.arange(7))(triples.T.numpy()) for end in (TAIL, HEAD)])
    return scores, triples[:2].flip(0).flatten(), triples[:2].flatten()


@pytest.mark.parametrize("seed", range(4))
def test_the_answer_and_the_asker_count_once_among_sampled_negatives(make_model, seed):
    model, steps = make_model(model="single", decoder={"n3": 0, "negatives": 3})
    torch.manual_seed(seed)
    drawn = steps.draw("a")
    (scores, answers, askers), (nodes, weights, _) = (
        scores_and_ends(model, drawn),
        drawn.graphs["a"].negatives,
    )
    counts = torch.zeros_like(scores).index_copy(1, nodes, weights.expand(len(scores), -1).double())
    counts = counts.scatter(1, torch.stack([answers, askers], dim=1), 1)
    torch.testing.assert_close(
        model.losses(drawn, {})["total"], cross_entropy(scores + counts.log(), answers)
    )


def test_an_entity_of_a_type_that_never_answers_a_relation_is_no_negative(make_model):
    model, steps = make_model(np.arange(7), model="single", decoder={"n3": 0})
    drawn, (heads, tails, relations) = steps.draw("a"), model.data.graphs["a"].triples
    scores, answers, _ = scores_and_ends(model, drawn)
    asked = drawn.graphs["a"].links[2]
    allowed = torch.stack(
        [torch.isin(torch.arange(7), ends[relations == it]) for ends in (tails, heads) for it in asked]
    )
    assert not allowed.all()
    expected = cross_entropy(scores.masked_fill(~allowed, -torch.inf), answers)
    torch.testing.assert_close(model.losses(drawn, {})["total"], expected)


def test_an_epoch_trains_on_every_triple(make_model):
    model, steps = make_model()
    for name, graph in model.data.graphs.items():
        seen = torch.cat(
            [steps.draw(name, step=it).graphs[name].links for it in range(steps.per_epoch)], dim=1
        )
        assert seen.unique(dim=1).equal(graph.triples.unique(dim=1))


def test_graphs_share_bases_and_keep_their_coefficients(make_model):
    model, _ = make_model(sharing="w2")
    a, b = model.encoders.values()
    assert a.layers[1] is b.layers[1] and a.layers[0] is not b.layers[0]
    assert (a.coefficients.shape, b.coefficients.shape) == ((2, 4, 2), (2, 6, 2))


def test_tied_entities_and_relations_are_one_vector(make_model):
    model, _ = make_model(model="bridge")

    def equal_rows(one, other):
        return (one[:, None] == other).all(2).nonzero().tolist()

    assert equal_rows(*(inputs.table() for inputs in model.inputs.values())) == [[0, 1], [2, 3]]
    assert equal_rows(*(decoder.relations() for decoder in model.decoders.values())) == [[1, 0]]


def test_a_chain_of_many_to_many_anchors_does_not_collapse():
    groups = DisjointSets({"a": np.zeros(50), "b": np.zeros(50)})
    groups.join(np.array([(node, 50 + other) for node in range(50) for other in (node, min(node + 1, 49))]))
    assert np.bincount(np.concatenate(list(groups.ids().values()))).tolist() == [2] * 50


def test_withheld_anchors_and_renamed_relations_are_found():
    study = demo_triples(anchors=0.4)
    core = training_core(unsplit(study), True)
    entities = ByRareNeighbours(5, 0.2)(
        core, AnchorUse(extended=frozenset(it.name for it in core.alignments))
    ).spread(core.kept)
    en, ja = study.graphs["en"], study.graphs["ja"]
    in_en, in_ja = entities.inferred("en", "ja").T
    given = next(each.pairs for each in study.alignments if each.name == "en--ja")
    assert len(in_en) > len(given) / 5 and not np.isin(in_en, given[:, 0]).any()
    assert (en.nodes[in_en] == ja.nodes[in_ja]).mean() > 0.7  # the generator's ids are the truth
    assert set(entities.relations["ja"]) < set(entities.relations["en"])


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
    # Relation 0 is our own; 2 is another graph's, which holds three pairs, two of them ours too.
    own = [[0, 1, 0], [2, 1, 0], [1, 0, 1], [1, 2, 1]]
    rules = Rules(np.array([*own, [0, 1, 2], [2, 1, 2], [3, 0, 2]]), size=4, relations=2)
    found = rules(np.array([[3, 0, 0], [1, 0, 0], [0, 2, 0], [3, 1, 0]]))
    assert {name: values.tolist() for name, values in found.items()} == {
        "confidence": pytest.approx([1 / 3, 0, 0, 0]),
        "root of confidence": pytest.approx([3**-0.5, 0, 0, 0]),
        "linked here": [0, 1, 0, 0],
        "linked elsewhere": [1, 0, 0, 0],
        "known answer": [0, 0, 0, 1],
        "log answer count": pytest.approx([0, 0, 0, np.log(3)]),
        "shared neighbours": pytest.approx([0, 0, np.log(51), np.log(101)]),
        "itself": [0, 0, 0, 0],
    }


@pytest.mark.parametrize("preset", ["separated", "bridge"])
def test_every_way_of_asking_gives_the_same_scores(make_model, preset):
    model, _ = make_model(model=preset)
    scorer = model.float().export("b", final=True)["b"]
    if preset == "bridge":
        scorer = replace(scorer, weights={name: torch.rand(2).tolist() for name in RULE_WEIGHTS})
    triples = np.argwhere(np.ones((6, 6, 3)))
    for end, size in ((HEAD, 6), (TAIL, 6), (RELATION, 3)):
        ranked = scorer.ranking(end, np.arange(size))(triples)[np.arange(len(triples)), triples[:, end]]
        np.testing.assert_allclose(ranked, scorer.scores(triples, end), atol=1e-3)
    np.testing.assert_allclose(
        2 * scorer.scores(triples), scorer.scores(triples, HEAD) + scorer.scores(triples, TAIL)
    )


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
    return training_core(
        unsplit(Study("test", graphs, [make_alignment("a", "b", np.arange(40).repeat(2))])), True
    )


def test_right_anchors_pass_the_check_in_dense_graphs_and_numbered_relations_are_matched_by_their_links():
    core = copies("01234")
    assert not doubtful_alignments(core)
    entities = ByRareNeighbours(rounds=1, margin=0.2)(core)
    assert entities.nodes["a"].tolist() == entities.nodes["b"].tolist()
    assert entities.relations["a"].tolist() == entities.relations["b"][::-1].tolist()


def test_shuffled_anchors_on_real_graphs_with_hubs_are_in_doubt(real_data):
    study = dbp5l(["en", "es"])
    split = split_study(study, SplitSettings())
    (left, right), random = study.alignments[0].pairs.T, np.random.default_rng(0)
    for _ in range(20):
        shuffled = make_alignment("en", "es", np.column_stack([left, random.permutation(right)]))
        assert doubtful_alignments(training_core(replace(split, alignments=[shuffled]), True))
