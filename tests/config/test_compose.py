import numpy as np
import pytest

from crossnet import CrossnetError
from crossnet.config.compose import compose, compose_overrides
from crossnet.config.words import as_list, as_value, hydra_words

pytestmark = pytest.mark.usefixtures("fresh_presets")


def typed(*words):
    return compose_overrides(hydra_words(list(words), sweep=False))


def parts(config):
    return [config[group]["name"] for group in ("encoder", "sharing", "regularizer", "strategy")]


@pytest.mark.parametrize("words", [("model=m13", "sharing=w2"), ("sharing=w2", "model=m13")])
def test_a_group_wins_over_the_preset(words):
    assert parts(typed(*words)) == ["gcn", "w2", "reconstruct", "joint"]


def test_a_group_without_a_preset_starts_from_separated():
    assert parts(typed("regularizer=soft")) == ["gcn", "none", "soft", "joint"]


@pytest.mark.parametrize(
    "settings",
    [{"encoder": "vgae", "encoder.width": 8}, {"encoder": {"name": "vgae", "width": np.int64(8)}}],
)
def test_keywords_equal_words(settings):
    assert compose(settings) == typed("encoder=vgae", "encoder.width=8")


def test_a_mistyped_keyword_is_named():
    with pytest.raises(CrossnetError, match=r"Did you mean 'optimizer\.lr'"):
        compose({"optimizer": {"lrr": 1}})


def test_values_without_hydra():
    assert as_list('[a, 007,"Smith, J"]') == ["a", "007", "Smith, J"]
    assert as_value("wandb.tags", "[1e3,null]") == ["1e3", "null"]
    assert as_value("trainer.max_time", "00:01:00:00") == "00:01:00:00"
    assert as_value("checkpoint.every_seconds", "1e3") == 1000
    assert as_value("refit", "True") is True


def test_an_empty_section_changes_nothing():
    assert compose({"trainer": {}, "split": {}}) == compose({})
