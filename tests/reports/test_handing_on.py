"""What a report leads with, and what it keeps to itself."""

import json
from pathlib import Path

import pytest
import yaml

import crossnet
from crossnet.runs.curves import save_curves


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        ("{data}/g/links.csv: row 3 has no target", "data/g/links.csv: row 3 has no target"),
        ("{run}: cannot write: No space", "1: cannot write: No space"),
        ("OSError('/srv/secret files/x.npy')", "OSError('x.npy')"),
        (r"C:\Users\secret name\a.csv is /secret/b.csv", "a.csv is b.csv"),
        ("hydra/launcher: 3 / 4 of https://a.org/b/c", "hydra/launcher: 3 / 4 of https://a.org/b/c"),
    ],
)
def test_no_absolute_path_is_shown(fake, here, error, shown):
    data = "/home/O'Hara, secret/data"
    fake("m12", 0, 0.5)
    failed, unfinished, damaged = (fake("m12", seed, 0.5) for seed in (1, 2, 3))
    failure = {"error": error.format(data=data, run=failed), "config": {"dataset": {"path": data}}}
    failure["overrides"] = [f'dataset.path="{data}"', "+own=[/secret/a,/secret/b]"]
    (failed / "failure.json").write_text(json.dumps(failure))
    (failed / "run.json").unlink()
    edit(unfinished / "run.json", finished=False)
    (damaged / "metrics.json").unlink()
    report = crossnet.report(here / "sweep")
    assert [tuple(vars(each).values()) for each in report.failures] == [
        ("sweep/1", 'dataset.path="data" +own=[a,b]', shown),
        ("sweep/2", "", "not finished; to go on: crossnet resume run=sweep/2"),
        ("sweep/3", "", "sweep/3/metrics.json: missing or damaged"),
    ]
    for file in (report.path, *Path("sweep/report").glob("*.csv")):
        assert str(here) not in file.read_text("utf-8") and "secret" not in file.read_text("utf-8")


def test_a_title_shows_no_folder(fake):
    for name in "ab":
        fake("m12", 0, 0.5, data=name, dataset="graphs", **{"dataset.path": f"/secret/{name}.csv"})
    assert crossnet.report("sweep").sections[0].title == "made up, dataset.path=a.csv"


@pytest.mark.parametrize(("protocol", "lead"), [("strict", "MRR"), ("paper", "AUC")])
def test_ranking_leads_unless_the_protocol_is_the_papers(fake, protocol, lead):
    for model, stops in (("bridge", "mrr"), ("m13", "auc")):
        run = fake(model, 0, 0.9, **{"evaluation.protocol": protocol, "stopping.metric": stops})
        edit(run / "run.json", format=2)
        more = ["mrr", "matched_auc", "given_auc", "given_ap", "unseen_mrr", "unseen_auc"]
        edit(run / "metrics.json", **{f"{part}/a/{name}": 0.2 for part in ("valid", "test") for name in more})
        save_curves(run, {f"valid/a/{stops}": [(1, 0.1), (2, 0.2)]})
        assert yaml.safe_load((run / "config.yaml").read_text())["stopping"]["metric"] == stops
    (section,) = crossnet.report("sweep").sections
    headings = section.tables["results"][0].headings
    assert headings[:4] == ["model", "runs", f"valid {lead}", lead]
    assert {"AUC matched", "AUC given", "AP given"} < set(headings)
    assert section.tables["by_kind"][0].headings[-1] == "unseen"
    assert "learning" in [picture.name for picture in section.pictures]
