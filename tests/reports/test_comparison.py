"""Pooling, pairing and choosing, on made-up figures."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

from crossnet.reports.answers import answers
from crossnet.reports.comparison import comparisons
from crossnet.reports.frames import frames
from crossnet.reports.records import read_runs
from crossnet.reports.statistics import paired_gain
from crossnet.runs.folder import RunFolder


def compared():
    records, failures = read_runs([Path("sweep")])
    assert not failures
    return comparisons(records, None)


def table(name):
    (only,) = compared()
    return frames(only)[name]


def test_gains_are_paired_by_split_and_agree_with_scipy(fake):
    ours, theirs = [0.83, 0.71, 0.95, 0.64], [0.80, 0.70, 0.91, 0.62]
    for seed in range(4):
        fake("m12", seed, ours[seed])
        fake("separated", 3 - seed, theirs[3 - seed])
    fake("m12", 9, 0.1)  # no control has this split
    gain, results = table("gains").iloc[0], table("results").set_index("model")
    assert [gain.low, gain.high] == pytest.approx(ttest_rel(ours, theirs).confidence_interval())
    assert (gain.gain, gain.pairs, gain.control) == (pytest.approx(0.025), 4, "separated")
    assert results.sd["m12"] == pytest.approx(np.std([*ours, 0.1], ddof=1))
    (answer,) = answers(compared()[0])
    assert answer.headline == "Transfer helped" and "scores 0.7825 and separated 0.7575" in answer.detail


def test_seeds_on_a_split_are_no_further_splits():
    ours = {(0, 0): 1.0, (0, 1): 3.0, (1, 0): 6.0, (1, 1): 6.0}
    over_splits = paired_gain(ours, dict.fromkeys(ours, 0.0))
    assert (over_splits.mean, over_splits.pairs, over_splits.unit) == (4, 2, "split")
    over_seeds = paired_gain(ours, {(0, 0): 0.0, (0, 1): 0.0})
    assert (over_seeds.mean, over_seeds.pairs, over_seeds.unit) == (2, 2, "seed")
    assert paired_gain(ours, {(1, 5): 0.0}).verdict == "unclear"
    assert paired_gain(ours, {(2, 0): 0.0}) is None


def test_the_best_is_chosen_on_validation_and_on_common_splits(fake):
    fake("separated", 0, 0.7, valid=0.6)
    fake("m12", 0, 0.6, valid=0.8, **{"loss.beta": 0.1})
    fake("m12", 0, 0.9, valid=0.7, **{"loss.beta": 0.9})
    fake("m12", 1, 0.9, valid=1.0, **{"loss.beta": 0.9})  # an easy split that the other setting never saw
    assert table("results").query("best")["loss.beta"].tolist() == [0.1]
    (answer,) = answers(compared()[0])
    assert (answer.headline, answer.gain) == ("Too few runs to tell", "−0.1000 AUC")


def test_a_control_has_the_same_settings_but_for_transfer(fake):
    for width, control in ((8, 0.5), (16, 0.7)):
        for beta in (0.1, 0.9):
            fake("separated", 0, control, **{"encoder.width": width, "loss.beta": beta})
            fake("m13", 0, 0.8, **{"encoder.width": width, "loss.beta": beta})
    fake("m13", 0, 0.8, **{"encoder.width": 32})
    fake("m13", 0, 0.8, **{"encoder.width": 8, "split.keep_anchors": 0.5})
    gains, results = table("gains"), table("results")
    assert gains["encoder.width"].tolist() == [8, 8, 16, 16]
    assert gains.gain.tolist() == pytest.approx([0.3, 0.3, 0.1, 0.1])
    assert results.query("model == 'separated'").runs.tolist() == [1, 1]
    assert results.query("best")["split.keep_anchors"].tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        ("demo", {"vgae": "separated", "m4": "separated", "m13": "separated"}),
        ("demo", {"bridge": "single", "m13": "separated"}),
        ("demo_triples", {"bridge": "single", "m13": "separated"}),
        ("demo_bipartite", {"top": "mc", "tk": "mc", "grmc": "mc", "m13": "separated"}),
    ],
)
def test_each_preset_finds_its_control(fake, dataset, expected):
    for model in {*expected, *expected.values()}:
        fake(model, 0, 0.5, dataset=dataset, graphs=("a", "b"))
    gains = table("gains").query("graph == 'a'")
    assert dict(zip(gains.model, gains.control, strict=True)) == expected
    assert compared()[0].keys == []


def test_a_target_s_figure_is_not_an_overall_one(fake):
    fake("separated", 0, 0.5, graphs=("a", "b"))
    fake("m4", 0, 0.9, graphs=("a", "b"))
    assert table("results").query("graph == 'overall'").model.tolist() == ["separated"]


def test_a_lower_error_is_better(fake):
    for model, error in (("mc", 1.0), ("top", 0.8), ("tk", 0.9)):
        fake(model, 0, error, valid=error, metric="rmse", dataset="demo_bipartite")
    assert table("results").query("best").model.tolist() == ["top"]
    assert table("gains").set_index("model").gain["top"] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("other", "title"),
    [
        ({"data": "y"}, "version 2 of the data"),
        ({"split.test": 0.3}, "split.test=0.3"),
        ({"evaluation.filter": "train"}, "evaluation.filter=train"),
    ],
)
def test_other_data_and_protocols_are_never_mixed(fake, other, title):
    fake("separated", 0, 0.5)
    fake("m12", 0, 0.9, **other)
    first, second = compared()
    assert second.title == f"made up, {title}"
    assert frames(first)["gains"].empty and frames(second)["gains"].empty
    assert answers(second)[0].headline == "Nothing to compare"


def test_a_run_s_own_control_stands_in_until_one_is_run(fake):
    for seed in (0, 1):
        fake("bridge", seed, 0.9, valid=0.9, alone=0.8, **{"encoder.width": 8})
        fake("bridge", seed, 0.7, valid=0.7, alone=0.4, **{"encoder.width": 4})
    assert table("gains").gain.tolist() == pytest.approx([0.3, 0.1])
    assert table("results").query("baseline")[["model", "mean"]].to_numpy().tolist() == [["single", 0.8]]
    assert "scores 0.9000 and single 0.8000" in answers(compared()[0])[0].detail
    for width in (4, 8):
        fake("single", 0, 0.5, **{"encoder.width": width, "evaluation.control": False})
    assert table("gains").gain.tolist() == pytest.approx([0.2, 0.4]) and not table("results").baseline.any()


def test_no_two_rows_are_called_single(fake):
    for model, alone in (("bridge", 0.6), ("single", None), ("m13", 0.7)):
        fake(model, 0, 0.8, alone=alone)
    assert table("results").model.tolist() == ["single", "bridge", "m13", "m13 alone"]
    assert table("gains").control.tolist() == ["single", "m13 alone"]


def test_relations_and_the_spread_of_folds_add_no_rows(fake):
    file = fake("bridge", 0, 0.8, metric="mrr", dataset="demo_triples") / "metrics.json"
    before = frames(compared()[0])
    more = dict.fromkeys(["test/a/by_relation_film%2Fgenre_mrr", "test/a/mrr_sd"], 0.1)
    file.write_text(json.dumps(json.loads(file.read_text()) | more))
    assert all(frame.equals(before[name]) for name, frame in frames(compared()[0]).items())


def test_runs_that_a_sweep_set_aside_are_left_out(fake):
    RunFolder(fake("m12", 0, 0.1, data="old")).set_aside()
    fake("m12", 0, 0.9)
    assert table("results")["mean"].tolist() == [0.9]
    assert len(read_runs([Path("sweep/replaced")])[0]) == 1
