import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from scipy.stats import rankdata

from crossnet.data.links import Links
from crossnet.data.node_types import non_links_of
from crossnet.data.study import Graph
from crossnet.errors import CrossnetError
from crossnet.ops import cpu, memory
from crossnet.ops.layer import TALL, convolve
from crossnet.ops.pairs import contrast, gathered_dot, pair_dot
from crossnet.ops.propagate import Adjacency
from crossnet.ops.ranking import count_ahead_gathered, rank, top_k
from crossnet.ops.rows import sum_by_row, sum_in_place
from crossnet.ops.sampling import NonLinks

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
with_seeds = pytest.mark.parametrize("seed", range(4))


@pytest.fixture
def room_for(monkeypatch):
    """Leave so little memory free that a chunk holds at most this many scores."""
    return lambda cells: monkeypatch.setattr(memory, "free_bytes", lambda _: cells * memory.CELL_BYTES)


def assert_same_gradients(ours, dense, weights, **tolerance):
    upstream = torch.randn(dense.shape[::-1]).to(dense).t()  # not contiguous
    torch.testing.assert_close(ours, dense, **tolerance)
    gradients = (torch.autograd.grad(each, weights, upstream) for each in (ours, dense))
    torch.testing.assert_close(*gradients, **tolerance)


def with_a_hub(size):
    pairs = np.random.default_rng(size).integers(size - 9, size=(3 * size, 2))  # the last nodes have no link
    pairs[:size, 0] = 17
    return Adjacency.normalised(pairs, None, size)


@on_each_device
def test_propagation_on_a_path_of_three_nodes(device):
    adjacency = Adjacency.normalised(np.array([[0, 1], [1, 2]]), None, 4).to(device)
    side = 6**-0.5
    expected = [[1 / 2, side, 0, 0], [side, 1 / 3, side, 0], [0, side, 1 / 2, 0], [0, 0, 0, 1]]
    torch.testing.assert_close((adjacency @ torch.eye(4, device=device)).cpu(), torch.tensor(expected))


def test_the_unit_of_weights_does_not_matter():
    pairs, weight = np.array([[0, 1], [1, 2]]), np.array([1.0, 3.0])
    small, large = (Adjacency.normalised(pairs, weight * unit, 3).values for unit in (1e-4, 1e6))
    torch.testing.assert_close(small, large)
    assert small[1] == pytest.approx(0.5 / (1.5 * 3) ** 0.5)


@on_each_device
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize(
    ("size", "wide", "width"),
    [(TALL, 64, 64), (TALL + 3, 128, 64), (TALL + 29, 64, 192), (TALL, 7, 9), (50, 9, 7)],
)
def test_a_layer_matches_the_dense_formula(device, relu, linked, size, wide, width):
    torch.manual_seed(0)
    adjacency, matrix = None, torch.eye(size, dtype=torch.float64, device=device)
    if linked:
        starts, columns, values = with_a_hub(size).arrays()
        adjacency = with_a_hub(size).to(device)
        matrix = torch.tensor(csr_array((values, columns, starts)).toarray()).to(matrix)
    inputs, weight = (
        torch.randn(shape, device=device, requires_grad=True) for shape in ((size, wide), (wide, width))
    )
    dense = (matrix @ (inputs.relu() if relu else inputs).double() @ weight.double()).float()
    assert_same_gradients(
        convolve(adjacency, inputs, weight, relu), dense, (inputs, weight), atol=1e-3, rtol=1e-4
    )


def test_a_nan_comes_through_a_layer_to_the_neighbours_alone():
    inputs, adjacency = torch.ones(TALL, 64), Adjacency.normalised(np.array([[3, 1500]]), None, TALL)
    inputs[3, 5] = torch.nan
    out = convolve(adjacency, inputs, torch.ones(64, 64), relu=True)
    assert out.isnan().any(1).nonzero().flatten().tolist() == [3, 1500]


@on_each_device
@pytest.mark.parametrize("same", [True, False])
@pytest.mark.parametrize(
    ("width", "dtype", "spread"),
    [
        (5, torch.float32, 1),
        (64, torch.float32, 0.3),
        (70, torch.float64, 0.3),
        (64, torch.float32, 9),
        (8, torch.float32, 0),
    ],
)
def test_the_contrast_matches_the_dense_formula(device, same, width, dtype, spread):
    torch.manual_seed(0)
    left, other = (
        (spread * torch.randn(size, width)).to(device, dtype).requires_grad_() for size in (40, 23)
    )
    right, offset = left if same else other, torch.zeros((), dtype=dtype, device=device, requires_grad=True)
    high, low = (
        torch.stack([torch.randint(len(side), (count,)) for side in (left, right)]).to(device)
        for count in (1100, 7)
    )
    scores, log_sigmoid = left @ right.T + offset, torch.nn.functional.logsigmoid
    dense = -log_sigmoid(scores[tuple(high)]).mean() - log_sigmoid(-scores[tuple(low)]).mean()
    assert_same_gradients(
        contrast(left, right, offset, high, low), dense, (left, right, offset), atol=1e-5, rtol=1e-4
    )


def test_a_step_has_the_same_bits_on_any_number_of_threads_and_the_same_values_with_fewer_lanes(tmp_path):
    code = """
import sys, numpy as np, torch
from crossnet.ops import layer, pairs, propagate, sampling
links = np.random.default_rng(0).integers(2500, size=(9000, 2))
adjacency, links = propagate.Adjacency.normalised(links, None, 2500), torch.tensor(links.T)
results = []
for threads in (1, 3):
    torch.set_num_threads(threads), torch.manual_seed(0)
    inputs, weight = (torch.rand(size, 64).sub(0.5).requires_grad_() for size in (2500, 64))
    vectors = layer.convolve(adjacency, inputs, weight, relu=True)
    negatives = sampling.NonLinks.around(links, 2500, 2500).sample(9000)
    loss = pairs.contrast(vectors, vectors, torch.tensor(-1.0), links, negatives)
    results.append([loss, *torch.autograd.grad(loss, (inputs, weight))])
torch.save(results, sys.argv[1])
"""
    narrow = {"ATEN_CPU_CAPABILITY": "default", "NUMBA_CACHE_DIR": str(tmp_path)}
    for name, settings in {"wide": {}, "narrow": narrow}.items():
        env = os.environ | {"NUMBA_NUM_THREADS": "3"} | settings
        subprocess.run([sys.executable, "-c", code, tmp_path / name], env=env, check=True)
    (one, three), (fewer, _) = (torch.load(tmp_path / name) for name in ("wide", "narrow"))
    torch.testing.assert_close(one, three, rtol=0, atol=0)
    torch.testing.assert_close(one, fewer, rtol=1e-4, atol=1e-8)


@on_each_device
@pytest.mark.parametrize("merge", [sum_by_row, sum_in_place])
def test_the_values_of_a_row_are_summed_into_one_place(device, merge):
    rows, values = (
        torch.tensor([4, 1, 4, 4], device=device),
        torch.tensor([[1.0], [2], [3], [5]], device=device),
    )
    rows, sums = merge(rows, values, 6)
    assert sorted(each for each in zip(rows.tolist(), sums[:, 0].tolist(), strict=True) if each[1]) == [
        (1, 2),
        (4, 9),
    ]


@on_each_device
@pytest.mark.parametrize("dot", [pair_dot, gathered_dot])
@pytest.mark.parametrize("same", [True, False])
def test_pair_scores_and_gradients_match_the_dense_product(device, dot, same):
    torch.manual_seed(0)
    left = torch.randn(9, 5, device=device, requires_grad=True)
    right = left if same else torch.randn(4, 5, device=device, requires_grad=True)
    pairs = torch.stack([torch.randint(len(side), (60,)) for side in (left, right)]).to(device)
    assert_same_gradients(dot(left, right, pairs), (left @ right.T)[tuple(pairs)], (left, right))


def test_sums_have_the_same_bits_however_rows_are_divided():
    random = np.random.default_rng(0)
    rows, columns = random.integers(7, size=(2, 500))
    source, scale = random.normal(size=(7, 9)).astype("f"), random.normal(size=500).astype("f")
    results = [np.zeros_like(source) for _ in range(3)]
    for out, threads in zip(results, (1, 3, 16), strict=True):
        cpu.add_rows(out, rows, source, columns, scale, threads)
    assert np.array_equal(results[0], results[1]) and np.array_equal(results[0], results[2])


def test_a_kernel_runs_where_it_cannot_be_cached():
    from crossnet.ops.cpu.compiler import helper

    assert helper(eval("lambda number: 2 * number"))(21) == 42  # it has no file to be cached beside


def test_the_kernels_keep_to_the_threads_that_torch_was_given():
    code = (
        "import torch; torch.set_num_threads(1); torch.ones(10**6).sum();"
        "from crossnet.ops import cpu_kernels; cpu_kernels(); import numba;"
        "print(torch.get_num_threads(), numba.get_num_threads())"
    )
    env = os.environ | {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split() == ["1", "1"]


@on_each_device
@with_seeds
def test_free_pairs_are_numbered_without_gaps(device, seed):
    taken = np.random.default_rng(seed).random((6, 2)) < 0.5
    free = NonLinks.around(torch.tensor(np.array(taken.nonzero())), 6, 2).to(device)
    assert free.at(torch.arange(free.count, device=device)).tolist() == np.array((~taken).nonzero()).tolist()


@pytest.mark.parametrize(("share", "size"), [(0, 9), (0.05, 5000), (0.9, 300), (0.9, 7000)])
def test_a_draw_is_the_free_pair_at_its_place_in_its_stretch(share, size):
    taken = np.random.default_rng(0).random((70, 60)) < share
    free = NonLinks.around(torch.tensor(np.array(taken.nonzero())), 70, 60)
    torch.manual_seed(0)
    numbers = (torch.rand(size, dtype=torch.float64) + torch.arange(size)) * (free.count / size)
    torch.manual_seed(0)
    assert free.sample(size).T.tolist() == np.argwhere(~taken)[numbers.long()].tolist()


@on_each_device
def test_samples_are_uniform_over_the_non_links(device):
    torch.manual_seed(0)
    free = non_links_of(Graph("", np.arange(4), Links(pairs := np.array([[0, 1], [1, 3]]))), pairs).to(device)
    counts = np.zeros((4, 4))
    np.add.at(counts, tuple(torch.cat([free.sample(3) for _ in range(2000)], 1).cpu().numpy()), 1)
    allowed = np.array([[0, 0, 1, 1], [0, 0, 1, 0], [1, 1, 0, 1], [1, 0, 1, 0]])
    np.testing.assert_allclose(counts, allowed * 6000 / 8, rtol=0.1)


@on_each_device
@pytest.mark.parametrize("cells", [1, 32, 10**6])
def test_eleven_tied_candidates_have_rank_six(device, room_for, cells):
    room_for(cells)
    nodes = np.arange(5)
    known = csr_array(np.eye(5, 11))
    ranks = rank(lambda some: torch.ones(len(some), 11, device=device), nodes, nodes, known)
    assert ranks.raw.tolist() == ranks.filtered.tolist() == [6] * 5


@on_each_device
@with_seeds
def test_ranks_agree_with_scipy(device, room_for, seed):
    room_for(32)
    random = np.random.default_rng(seed)
    scores, known = random.integers(5, size=(8, 12)).astype("f"), random.random((8, 12)) < 0.3
    queries, answers = random.integers([8, 12], size=(40, 2)).T
    expected = [
        rankdata(-np.append(scores[query, answer], scores[query, ~known[query] & (np.arange(12) != answer)]))[
            0
        ]
        for query, answer in zip(queries, answers, strict=True)
    ]
    ranks = rank(lambda some: torch.tensor(scores[some], device=device), queries, answers, csr_array(known))
    assert ranks.filtered.tolist() == expected
    assert ranks.raw.tolist() == rankdata(-scores, axis=1)[queries, answers].tolist()


@pytest.mark.parametrize(("cells", "chunks"), [(0, [1] * 10), (500, [2] * 5), (600, [5, 5]), (10**9, [10])])
def test_chunks_follow_free_memory(room_for, cells, chunks):
    room_for(cells)
    asked, nodes = [], np.arange(10)
    rank(
        lambda some: asked.append(len(some)) or torch.ones(len(some), 100), nodes, nodes, csr_array((10, 100))
    )
    assert asked == chunks


def test_both_ways_of_counting_agree():
    torch.manual_seed(0)
    scores, rows, limits = (
        torch.randint(4, (3, 9)).float(),
        torch.randint(3, (20,)),
        torch.randint(4, (20, 2)).float().sort().values,
    )
    expected = cpu.count_ahead(scores.numpy(), rows.numpy(), limits.numpy())
    assert count_ahead_gathered(scores, rows, limits).tolist() == expected.tolist()


def test_a_nan_score_is_an_error():
    nodes = np.arange(1)
    with pytest.raises(CrossnetError, match="NaN"):
        rank(lambda _: torch.tensor([[1.0, torch.nan]]), nodes, nodes, csr_array(np.eye(1, 2)))


@on_each_device
@pytest.mark.parametrize(("count", "k"), [(1, 3), (63, 63), (200, 2), (1000, 7), (3001, 10), (130, 100)])
def test_top_k_agrees_with_a_full_sort(device, room_for, count, k):
    room_for(600)
    torch.manual_seed(count)
    queries, candidates, known = torch.randn(7, 4), torch.randn(count, 4), torch.rand(7, count) < 0.2
    expected = (queries @ candidates.T).masked_fill(known, -torch.inf).topk(min(k, count))
    scores, indices = top_k(queries.to(device), candidates.to(device), k, csr_array(known.numpy()))
    np.testing.assert_allclose(scores, expected.values, atol=1e-5)
    real = expected.values.isfinite()
    assert indices[real.numpy()].tolist() == expected.indices[real].tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through RLIMIT_DATA")
def test_many_queries_over_many_candidates_fit_under_a_memory_cap():
    code = """
import resource, numpy as np, torch
from scipy.sparse import eye_array
from crossnet.ops.ranking import rank
resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)
values, nodes = torch.arange(100_000.0), np.arange(20_000)
known = eye_array(20_000, 100_000, format="csr")
ranks = rank(lambda some: values.repeat(len(some), 1), nodes, nodes, known)
print((ranks.filtered == 100_000 - nodes).all())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


@on_each_device
def test_common_neighbours_equal_the_dense_product(device):
    random = np.random.default_rng(0)
    links = np.triu(random.random((20, 20)) < 0.2, 1)
    adjacency, both = Adjacency.normalised(np.argwhere(links), None, 20).to(device), links | links.T
    pairs = random.permutation(np.argwhere(np.eye(20) == 0))
    found = adjacency.common_neighbours(torch.tensor(pairs.T, device=device))
    assert torch.stack(found, 1).tolist() == np.argwhere(both[pairs[:, 0]] & both[pairs[:, 1]]).tolist()
