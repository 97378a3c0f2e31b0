import pandas as pd
import pytest

from crossnet.readers.sets import cache


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Caches the words of the given files; `load.parses` counts the real work."""
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    (tmp_path / "a.txt").write_text("one")
    (tmp_path / "b.txt").write_text("two")

    def load(names=("a.txt",), **settings):
        def parse():
            load.parses += 1
            return pd.DataFrame({"word": [(tmp_path / name).read_text() for name in names]}), ["parsed"]

        table, notes = cache.cached("toy", settings, {name: tmp_path / name for name in names}, parse)
        return list(table["word"]), notes

    load.parses = 0
    return load


def test_the_same_contents_are_parsed_once(load, tmp_path):
    assert load() == (["one"], ["parsed"])
    (tmp_path / "a.txt").write_text("one")
    assert load() == (["one"], ["parsed"])
    assert load.parses == 1


def test_changed_inputs_are_named(load, tmp_path):
    load()
    (tmp_path / "a.txt").write_text("uno")
    assert load() == (["uno"], ["parsed", "toy: parsed again, because a.txt changed"])
    assert load(["b.txt"])[1][-1] == "toy: parsed again, because a.txt is gone, b.txt is new"


def test_a_changed_setting_is_named_and_both_results_are_kept(load):
    load(years=None)
    assert load(years=[1, 2])[1][-1] == "toy: parsed again, because years changed from null to [1, 2]"
    assert load(years=None) == load(years=[1, 2]) == (["one"], ["parsed"])
    assert load.parses == 2


def test_a_damaged_cache_is_rebuilt(load, tmp_path):
    load()
    (path,) = (tmp_path / "cache").iterdir()
    whole = path.read_bytes()
    for damaged in (b"", whole[:-30], whole.replace(b"one", b"owe"), whole.replace(b"parsed", b"passed")):
        path.write_bytes(damaged)
        assert load() == (["one"], ["parsed", "toy: parsed again, because the cache was damaged"])
    assert load() == (["one"], ["parsed"])


def test_a_cache_that_cannot_be_written_loses_no_result(load, tmp_path):
    (tmp_path / "cache").write_text("a file")
    words, notes = load()
    assert words == ["one"]
    assert notes[-1].startswith("toy: not cached:")
