"""Each loss against its formula written out with dense matrices, values and gradients."""

from itertools import combinations

import numpy as np
import pytest
import torch
from torch.nn.functional import softplus
from torch.utils._python_dispatch import TorchDispatchMode

from crossnet.data.build import clean_links, make_alignment
from crossnet.data.split import split_study
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import Graph, Study
from crossnet.errors import CrossnetError
from crossnet.ops.sampling import NonLinks

SIZES = {"a": 9, "b": 7, "c": 8}
FEATURES = {"a": 3, "b": 0, "c": 5}


def make_split(sizes=SIZES, features=FEATURES, directed=False, non_anchors=False):
    random, graphs = np.random.default_rng(0), {}
    for name, size in sizes.items():
        pairs = random.integers(size - 1, size=(2 * size, 2))  # the last node has no link
        links = clean_links(pairs, random.uniform(1, 5, len(pairs)), directed=directed, where=name, notes=[])
        columns = random.normal(size=(size, features[name])).astype("f") if features[name] else None
        graphs[name] = Graph(
            name, np.arange(size).astype(str).astype(object), links, directed, features=columns
        )
    anchors, known = np.array([[0, 1], [0, 2], [3, 2], [4, 6]]), np.array([[1, 1], [2, 5]])
    alignments = [
        make_alignment(*names, anchors, known if non_anchors else None) for names in combinations(sizes, 2)
    ]
    return split_study(Study("test", graphs, alignments), SplitSettings(valid=0, test=0))


@pytest.fixture
def make_model(build):
    def make(split, **settings):
        model, steps = build(
            split, True, **{"model": "separated", "encoder.width": 4, "inputs.table_width": 6, **settings}
        )
        with torch.no_grad():  # identities and zeros would hide a missing transpose
            for weight in model.double().parameters():
                weight += 0.3 * torch.randn_like(weight)
        for graph in model.data.graphs.values():
            if graph.features is not None:
                object.__setattr__(graph, "features", graph.features.double())
        return model, steps

    return make


@pytest.fixture
def every_negative(monkeypatch):
    """In place of a sample, every free pair once: the sampled loss is then its own expectation."""
    monkeypatch.setattr(NonLinks, "sample", lambda free, size: free.at(torch.arange(free.count)))


def dense(pairs, rows, columns, values=1.0):
    matrix = torch.zeros(rows, columns, dtype=torch.float64)
    matrix[tuple(torch.tensor(pairs).T)] = torch.as_tensor(values, dtype=torch.float64)
    return matrix


def dense_inputs(model, split, name):
    graph, inputs = split.graphs[name].graph, model.inputs[name]
    x = inputs.table()
    if graph.features is not None:
        x = torch.cat([x, torch.tensor(graph.features).double() * inputs.feature_scale], dim=1)
    return x if inputs.projection is None else x @ inputs.projection


def looped(split, name):
    graph, train = split.graphs[name].graph, split.graphs[name].train
    a = dense(train.pairs, graph.size, graph.size, train.weight / train.weight.mean())
    return a + a.T + torch.eye(graph.size)


def dense_gcn(model, split, name):
    a = looped(split, name)
    root = torch.diag(a.sum(1) ** -0.5)
    first, *rest = model.encoders[name].layers
    u = root @ a @ root @ dense_inputs(model, split, name) @ first.weight
    for layer in rest:
        u = root @ a @ root @ u.relu() @ layer.weight
    return u


def dense_link_loss(model, split, name, u):
    graph, decoder = split.graphs[name].graph, model.decoders[name]
    linked = dense(split.graphs[name].train.pairs, graph.size, graph.size) > 0
    linked = linked if graph.directed else linked | linked.T
    scores = (u @ decoder.direction if graph.directed else u) @ u.T + decoder.offset()
    return (
        softplus(-scores[linked]).mean() + softplus(scores[~linked & ~torch.eye(len(u), dtype=bool)]).mean()
    )


def dense_alignment(kind, term, alignment, left, right):
    anchored = dense(alignment.pairs, len(left), len(right)) > 0
    left = left if kind == "hard" else left @ term.map
    if kind != "reconstruct":
        return (left[:, None] - right[None]).square().mean(2)[anchored].mean()
    scores = left @ right.T + term.offset()
    times = (~anchored).double()
    if alignment.non_anchors is not None:
        times += dense(alignment.non_anchors, len(left), len(right))
    return softplus(-scores[anchored]).mean() + (times * softplus(scores)).sum() / times.sum()


def assert_same_with_gradients(ours, expected, model):
    torch.testing.assert_close(ours.double(), expected, rtol=1e-5, atol=1e-6)
    weights = list(model.parameters())
    gradients = [torch.autograd.grad(loss, weights, materialize_grads=True) for loss in (ours, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-6)
    assert any(gradient.any() for gradient in gradients[0])


@pytest.mark.parametrize("regularizer", ["none", "hard", "soft", "reconstruct"])
@pytest.mark.parametrize("sharing", ["none", "w2", "both", "a_to_b", "b_to_a"])
def test_the_whole_loss_on_three_graphs(make_model, every_negative, sharing, regularizer):
    split = make_split(non_anchors=sharing == "both")
    weights = {"alpha": [0.5, 0.2, 0.3], "beta": 0.25, "gamma": {"a--b": 2, "c--b": 5}}
    model, steps = make_model(split, sharing=sharing, regularizer=regularizer, loss=weights)
    u = {name: dense_gcn(model, split, name) for name in SIZES}
    links = [dense_link_loss(model, split, name, u[name]) for name in SIZES]
    expected = 0.5 * links[0] + 0.2 * links[1] + 0.3 * links[2]
    if regularizer != "none":
        ab, ac, bc = (
            dense_alignment(regularizer, model.regularizers[each.name], each, u[each.left], u[each.right])
            for each in split.alignments
        )
        expected = 0.75 * expected + 0.25 * (2 * ab + ac + 5 * bc) / 8
    assert_same_with_gradients(steps.losses(SIZES)["total"], expected, model)


@pytest.mark.parametrize(
    ("depth", "directed", "softmax"), [(1, False, False), (3, True, False), (2, False, True)]
)
def test_one_graph_at_any_depth(make_model, every_negative, depth, directed, softmax):
    split = make_split({"a": 9}, directed=directed)
    model, steps = make_model(split, encoder={"depth": depth, "softmax": softmax})
    u = dense_gcn(model, split, "a")
    expected = dense_link_loss(model, split, "a", u.softmax(1) if softmax else u)
    assert_same_with_gradients(steps.losses(["a"])["total"], expected, model)


@pytest.mark.parametrize("kind", ["soft", "reconstruct"])
def test_graphs_of_unequal_width(make_model, every_negative, kind):
    split = make_split({"a": 9, "b": 7})
    model, steps = make_model(split, regularizer=kind, **{"encoder.widths.b": 2})
    left, right = (dense_gcn(model, split, name) for name in "ab")
    assert (left.shape, right.shape) == ((9, 4), (7, 2))
    expected = dense_alignment(kind, model.regularizers["a--b"], split.alignments[0], left, right)
    assert_same_with_gradients(steps.losses("ab")["anchors/a--b"], expected, model)


def test_the_variational_loss(make_model, every_negative, monkeypatch):
    split = make_split({"a": 9})
    model, steps = make_model(split, encoder="vgae")
    noise = torch.randn(9, 4, dtype=torch.float64)
    monkeypatch.setattr(torch, "randn_like", lambda _: noise)
    mean, log_spread = dense_gcn(model, split, "a").chunk(2, 1)
    normal = torch.distributions.Normal
    divergence = torch.distributions.kl_divergence(normal(mean, log_spread.exp()), normal(0, 1)).sum()
    expected = dense_link_loss(model, split, "a", mean + log_spread.exp() * noise) + divergence / 9**2
    assert_same_with_gradients(steps.losses(["a"])["total"], expected, model)
    torch.testing.assert_close(model.embed("a")["a"], mean, rtol=1e-5, atol=1e-6)


def test_the_weight_loss_is_the_error_of_the_exported_weights(make_model, every_negative):
    split = make_split({"a": 9})
    model, steps = make_model(split, decoder={"weights": 2.0})
    train, u, head = split.graphs["a"].train, dense_gcn(model, split, "a"), model.decoders["a"].weights
    logarithms = torch.tensor(train.weight).double().log()
    extended = torch.cat([u, torch.ones(9, 1)], dim=1)
    standard = (extended @ head.matrix() @ extended.T)[tuple(train.pairs.T)]
    predicted = standard * logarithms.std(correction=0) + logarithms.mean()
    error = (predicted - logarithms).square().mean() / logarithms.var(correction=0)
    expected = dense_link_loss(model, split, "a", u) + 2 * error
    assert_same_with_gradients(steps.losses(["a"])["total"], expected, model)
    exported = model.export(["a"])["a"].weights(train.pairs[:, ::-1].copy())
    np.testing.assert_allclose(exported, predicted.exp().detach(), rtol=1e-4)


def test_the_sampled_loss_averages_to_the_dense_one(make_model):
    split = make_split({"a": 9, "b": 7})
    model, steps = make_model(split, regularizer="reconstruct")
    left, right = (dense_gcn(model, split, name).detach() for name in "ab")
    term = model.regularizers["a--b"]
    sampled = torch.stack([term(left, right, steps.draw("ab").anchors["a--b"]) for _ in range(1000)])
    expected = dense_alignment("reconstruct", term, split.alignments[0], left, right)
    assert 0 < abs(sampled.mean() - expected) < 4 * sampled.std() / 1000**0.5


def test_fine_tuning_aligns_the_target_with_frozen_sources(make_model, every_negative):
    split = make_split()
    model, steps = make_model(split, sharing="w2", regularizer="hard")
    assert set(steps.losses("ab")) == {"total", "links/a", "links/b", "anchors/a--b"}
    losses = steps.losses("c", model.embed("ab"))
    assert set(losses) == {"total", "links/c", "anchors/a--c", "anchors/b--c"}
    losses["total"].backward()
    assert [inputs.table.weight.grad is not None for inputs in model.inputs.values()] == [False, False, True]


def test_sage_takes_the_weighted_mean(make_model):
    pytest.importorskip("dgl")
    split = make_split({"a": 9})
    model, _ = make_model(split, encoder="sage", **{"encoder.depth": 1})
    x, a, layer = dense_inputs(model, split, "a"), looped(split, "a"), model.encoders["a"].layers[0]
    expected = layer.fc_self(x) + layer.fc_neigh(a / a.sum(1, keepdim=True) @ x)
    torch.testing.assert_close(model.embed("a")["a"], expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("encoder", ["gcn", "vgae", "sage", "gat"])
@pytest.mark.parametrize(
    ("settings", "moved_by_layer", "projected"),
    [
        ({"sharing": "none"}, ["a", "a"], ""),
        ({"sharing": "w2"}, ["a", "abc"], ""),
        ({"sharing": "both"}, ["abc", "abc"], "abc"),
        ({"sharing": "a_to_b"}, ["abc", "abc"], "ab"),
        ({"sharing": "b_to_a"}, ["abc", "abc"], "bc"),
        ({"sharing": "a_to_b", "sharing.a": "c", "sharing.b": "a"}, ["ac", "ac"], "c"),
        ({"sharing": "b_to_a", "sharing.a": "b", "sharing.b": "a"}, ["ab", "ab"], "a"),
    ],
)
def test_a_step_on_one_graph_moves_the_layers_that_it_shares(
    make_model, encoder, settings, moved_by_layer, projected
):
    if encoder in ("sage", "gat"):
        pytest.importorskip("dgl")
    model, steps = make_model(make_split(), encoder=encoder, **settings)

    def layer(name, index):
        return torch.nn.utils.parameters_to_vector(model.encoders[name].layers[index].parameters())

    before = {(name, index): layer(name, index) for name in SIZES for index in range(2)}
    steps.losses("a")["total"].backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    for index, moved in enumerate(moved_by_layer):
        assert "".join(name for name in SIZES if not layer(name, index).equal(before[name, index])) == moved
        assert all(layer(name, index).equal(layer("a", index)) for name in moved)
    assert "".join(name for name in SIZES if model.inputs[name].projection is not None) == projected


def test_equal_features_can_share_a_first_layer_without_projections(make_model):
    settings = {"sharing": "both", "sharing.project": False, "inputs.table_width": 0}
    model, _ = make_model(make_split(features=dict.fromkeys(SIZES, 3)), **settings)
    assert model.encoders["a"].layers[0] is model.encoders["c"].layers[0]
    assert model.encoders["a"].layers[0].weight.shape == (3, 4)
    with pytest.raises(CrossnetError, match="a has 3, b has 0, c has 5"):
        make_model(make_split(), **settings | {"inputs.table_width": 2})


def test_a_node_has_evidence_from_a_link_a_feature_or_an_anchor_in_use(make_model):
    def last_node_has_evidence(**settings):
        model, _ = make_model(make_split({"a": 9, "b": 7}), **settings)
        scorers = model.export("ab").values()
        assert not any(each.vectors[~each.evidence].any() for each in scorers)
        return [bool(each.evidence[-1]) for each in scorers]

    assert last_node_has_evidence() == [True, False]
    assert last_node_has_evidence(inputs={"feature_scale": 0}) == [False, False]
    assert last_node_has_evidence(inputs={"feature_scale": 0}, regularizer="soft") == [False, True]


def test_dgl_encoders_refuse_a_device_that_dgl_cannot_use(make_model, monkeypatch):
    dgl = pytest.importorskip("dgl")
    model, _ = make_model(make_split(), encoder="gat")

    def cpu_only(graph, device):
        raise dgl.DGLError("Device API cuda is not enabled")

    monkeypatch.setattr(dgl.DGLGraph, "to", cpu_only)
    with pytest.raises(CrossnetError, match=r"encoder=gat cannot run on cuda.*trainer.accelerator=cpu"):
        model.check(torch.device("cuda"), SIZES)


def test_no_tensor_of_a_step_is_as_large_as_a_matrix_of_all_pairs(make_model):
    class Largest(TorchDispatchMode):
        cells = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            self.cells = max(self.cells, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    _, steps = make_model(make_split({"a": 3000, "b": 2000}), sharing="both", regularizer="reconstruct")
    with Largest() as largest:
        steps.losses("ab")["total"].backward()
    assert 3000 < largest.cells < 3000 * 20
