"""What format 2 stores, and what opening it may not do."""

import json
import os
from dataclasses import fields

import pytest
import yaml

import crossnet
from crossnet import CrossnetError
from crossnet.runs import store
from crossnet.runs.folder import FORMAT
from crossnet.runs.npz import decode, encode, open_arrays, save_arrays

# These names are in users' files. Once a format is released, a change here needs a new one and a migration.
STORED = {
    "split": "graphs alignments notes horizon",
    "horizon": "length dated tested",
    "graph split": "graph history held_out whole_train whole",
    "held out": "links negatives by non_links candidates repeats",
    "graph": "name nodes links directed own_split valid test names features relations non_links types "
    "type_names sides side_links",
    "links": "pairs weight time relation group label",
    "alignment": "left right pairs non_anchors withheld",
    "entities": "nodes relations given confidence partners",
    "dot scorer": "vectors evidence offset direction weight_form",
    "decoder scorer": "vectors evidence section state links directed",
    "structural scorer": "vectors evidence offset direction weight_form structure inputs layers shortlist "
    "own_feature horizon repeats calibration",
    "triple reranker": "vectors evidence relations parts facts weights structure inputs layers shortlist "
    "own_feature horizon repeats calibration",
    "calibration": "trust feature slope knots slopes level",
    "facts": "triples faded size relations",
    "structure": "graphs entities own_entities confidence guessed directed types linkable features facts",
    "csr graph": "starts columns weights directions statistics faded",
    "triple scorer": "vectors evidence relations parts facts weights",
    "table scorer": "field places sides evidence",
    "field": "terms",
    "factors": "factors",
    "spikes": "shape keys values",
    "tucker": "core bases",
}


def test_the_stored_names_are_those_of_format_2():
    assert FORMAT == 2
    found = {name: {field.name for field in fields(kind)} for name, kind in store.KINDS.items()}
    assert found == {name: set(names.split()) for name, names in STORED.items()}


def test_the_files_and_the_manifest_are_those_of_format_2(train, ring):
    run = train(ring(), model="separated")
    files = {file.relative_to(run.path).as_posix() for file in run.path.rglob("*")}
    assert files >= {
        "run.json",
        "config.yaml",
        "metrics.json",
        "curves.json",
        "split.npz",
        "scorers/train.npz",
    }
    keys = "format finished study versions notes device data graphs headline stages folds chosen dropped"
    assert json.loads((run.path / "run.json").read_text()).keys() == set(keys.split())
    with open_arrays(run.path / "scorers/train.npz") as arrays:
        contents = decode(arrays["contents"])
    assert contents["kind"] == "dict" and contents["parts"].keys() == {"scorers", "entities"}
    scorer = contents["parts"]["scorers"]["parts"]["graph"]
    assert scorer["kind"] == "dot scorer" and scorer["parts"]["vectors"] == {"kind": "tensor", "key": "0"}


@pytest.mark.parametrize("target", ["callable", "Class"])
@pytest.mark.parametrize(
    ("group", "model", "field"),
    [("decoder", "ncn", "section"), ("feature", "bridge", "own_feature"), ("metric", "separated", None)],
)
def test_a_stored_target_of_another_kind_is_refused_and_not_called(
    train, ring, monkeypatch, group, model, field, target
):
    calls = []
    strangers = {"callable": lambda *_: calls.append(1), "Class": type("Class", (), {})}
    strangers["Class"].__init__ = strangers["callable"]
    monkeypatch.setattr(os, "stranger", strangers[target], raising=False)
    path, section = train(ring(), model=model).path, {"name": "own", "_target_": "os.stranger"}
    if field:
        with open_arrays(file := path / "scorers/train.npz") as stored:
            arrays = dict(stored)
        contents = decode(arrays["contents"])
        contents["parts"]["scorers"]["parts"]["graph"]["parts"][field] = {"kind": "dict", "parts": section}
        save_arrays(file, arrays | {"contents": encode(contents)})
    else:
        config = yaml.safe_load((path / "config.yaml").read_text())
        (path / "config.yaml").write_text(yaml.safe_dump(config | {group: section}))
    for verb in (crossnet.evaluate, crossnet.predict) if field else (crossnet.evaluate,):
        with pytest.raises(CrossnetError, match=rf"{group}\._target_: 'os\.stranger' is no subclass"):
            verb(path)
    assert not calls
