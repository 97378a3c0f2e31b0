from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet.data.split import SplitSettings, split_study
from crossnet.readers.sets.demo import demo
from crossnet.theory.overlap import Overlap, Reach
from crossnet.theory.verdict import verdict


def whole(ours, theirs, anchors):
    frames = [
        pd.DataFrame(map(list, links.split()), columns=["source", "target"]) for links in (ours, theirs)
    ]
    study = crossnet.make_study({"a": frames[0], "b": frames[1]}, {("a", "b"): list(anchors)})
    return split_study(study, SplitSettings(valid=0, test=0))


def test_overlap_by_hand_and_chance_as_the_mean_over_all_shuffles():
    links = "pq qr rs st", "PQ QR PR SX"
    found = Overlap.of(whole(*links, zip("pqrs", "PQRS", strict=True)), "a")
    assert (found.links, found.covered, found.mirrored) == (4, 3, 2)
    shuffles = (whole(*links, zip("pqrs", order, strict=True)) for order in permutations("PQRS"))
    assert found.chance == pytest.approx(np.mean([Overlap.of(each, "a").mirrored for each in shuffles]))


def test_reach_counts_what_only_the_merged_graph_joins():
    # pq, qr and pr have a neighbour in common already. st is mirrored, X joins u and v, and nothing joins wy.
    split = whole("pq qr pr st uv wy", "PQ ST UX VX WZ", zip("pqstuvw", "PQSTUVW", strict=True))
    found = Reach.of(split, "a")
    assert (found.links, found.bridged) == (6, 2)


@pytest.mark.parametrize(
    ("share", "shuffle", "transfer", "because"),
    [
        (1, False, "likely", "bridge"),
        (0.15, False, "possible", "bridge"),
        (0.05, False, "unlikely", "both ends anchored"),
        (1, True, "unlikely", "shuffled"),
        (0, False, "unlikely", "no anchors"),
    ],
)
def test_the_verdict_follows_the_anchors(share, shuffle, transfer, because):
    study = demo(anchors=1)
    if shuffle:
        np.random.default_rng(0).shuffle(study.alignments[0].pairs[:, 1])
    found = verdict(split_study(study, SplitSettings(keep_anchors=share)), "grants")
    assert found["transfer"] == transfer and because in found["because"]


def test_inspect_finds_the_theorem_s_assumptions_where_they_hold():
    study = demo(people=120)
    split, graphs = split_study(study, SplitSettings()), {}
    for name, graph in study.graphs.items():
        train, matrix = split.graphs[name].train, np.zeros((graph.size, graph.size))
        matrix[*train.pairs.T] = train.weight / train.weight.mean()
        values, vectors = np.linalg.eigh(matrix + matrix.T)
        looped = matrix + matrix.T + np.eye(graph.size)
        hat = looped / np.sqrt(np.outer(looped.sum(0), looped.sum(0)))
        generator = np.linalg.lstsq(hat, np.abs(vectors[:, -1]) * np.sqrt(values[-1]))[0]
        noise = np.random.default_rng(0).normal(size=graph.size)
        # θ is (1, 0) in papers, and (1, −1) in grants.
        features = np.column_stack([generator + noise * (name == "grants"), noise])
        graphs[name] = replace(graph, features=features.astype(np.float32))
    theory = crossnet.inspect(replace(study, graphs=graphs)).theory
    assert theory.theorem.similarity.tolist() == pytest.approx([0.5**0.5] * 2, abs=0.01)
    assert theory.capacity["rank at 0.5 σ₁"][1] == (np.abs(values) >= values[-1] / 2).sum()
    assert theory.widths[0.5] == theory.capacity["rank at 0.5 σ₁"].sum()


def test_the_command_gives_a_verdict_on_triples(command):
    out = command("inspect", "dataset=demo_triples", "dataset.people=200").out
    assert "Transfer to ja is likely" in out and "Proposition 4.1" in out


def test_a_graph_too_large_for_a_spectrum_still_gets_a_verdict(monkeypatch):
    monkeypatch.setattr("crossnet.theory.analysis.MOST_NODES", 50)
    text = repr(crossnet.inspect(demo(people=240)))
    assert "over 50 nodes" in text and "Transfer to grants" in text and "Proposition" not in text
