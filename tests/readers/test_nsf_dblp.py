import json
import zipfile

import pytest

from crossnet.errors import CrossnetError
from crossnet.readers.sets import cache
from crossnet.readers.sets.nsf_dblp import nsf_dblp

PAIR = [(2010, ["Ann Test", "Bob Test"])]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")


@pytest.fixture
def build(tmp_path):
    """The study of awards and papers, each a year and its people. "Name #7" has the NSF id 7."""

    def investigator(person):
        name, _, nsf_id = person.partition(" #")
        first, *middle, last = name.split()
        fields = {"pi_first_name": first, "pi_mid_init": "".join(middle), "pi_last_name": last}
        return {**fields, "nsf_id": nsf_id, "pi_email_addr": "someone@example.org"}

    def build(awards=PAIR, papers=PAIR, **settings):
        with zipfile.ZipFile(tmp_path / "nsf.zip", "w") as archive:
            for number, (year, people) in enumerate(awards):
                award = {"awd_id": str(number), "awd_eff_date": f"{year}-01-31"}
                content = json.dumps({**award, "pi": [*map(investigator, people)]})
                archive.writestr(zipfile.ZipInfo(f"{number}.json"), content)
        records = "".join(
            f"<article key='journals/toy/x'><author>{'</author><author>'.join(people)}</author>"
            f"<year>{year}</year></article>"
            for year, people in papers
        )
        (tmp_path / "dblp.xml").write_text(f"<dblp>{records}</dblp>", "utf-8")
        return nsf_dblp(**{"nsf_path": tmp_path / "nsf.zip", "dblp_path": tmp_path / "dblp.xml", **settings})

    return build


def named_links(graph):
    links = graph.known_links() if graph.links.time is None else graph.links
    columns = [column for column in (links.weight, links.time) if column is not None]
    return list(zip(*graph.nodes[links.pairs].T, *columns, strict=True))


def named_anchors(study):
    nsf, dblp = study.graphs.values()
    return [(nsf.nodes[left], dblp.nodes[right]) for left, right in study.alignments[0].pairs]


@pytest.mark.parametrize("graph", ["nsf", "dblp"])
def test_links_count_shared_work_and_may_keep_their_years(build, graph):
    work = [(2012, ["Cy Test", "Ann Test"]), *PAIR, (2011, ["Bob Test", "Ann Test"]), (2011, ["Solo Test"])]
    untimed = build(work, work).graphs[graph]
    assert list(untimed.nodes) == ["Ann Test", "Bob Test", "Cy Test", "Solo Test"]
    assert named_links(untimed) == [("Ann Test", "Bob Test", 2), ("Ann Test", "Cy Test", 1)]
    timed = build(work, work, times=True, years=[2010, 2011]).graphs[graph]
    assert named_links(timed) == [("Ann Test", "Bob Test", 1, 2010), ("Ann Test", "Bob Test", 1, 2011)]


def test_only_unambiguous_names_are_anchored(build):
    investigators = ["ANN TEST", "Bob Q Test", "Cy Test", "Di A Test", "Ed A Test", "Flo Test"]
    investigators += ["Gil Test", "Hal Test", "Ivy Test #1", "Ivy Test #2", "Nobody Test"]
    authors = ["Ann Test", "Bob Test", "Cy R. Test", "Di B. Test", "Ed A. Test", "Ed B. Test"]
    authors += ["Flo A. Test", "Flo B. Test", "Gil Test 0002", "Hal Test", "Ivy Test"]
    study = build([(2010, investigators)], [(2010, authors), (1990, ["Hal Test 0001"])], years=[2010, 2010])
    assert named_anchors(study) == [
        ("ANN TEST", "Ann Test"),
        ("Bob Q. Test", "Bob Test"),
        ("Cy Test", "Cy R. Test"),
        ("Ed A. Test", "Ed A. Test"),
    ]
    assert study.notes[-1] == "nsf--dblp: investigators with an ambiguous name or other initials left out: 6"
    assert study.graphs["nsf"].names[1] == "Bob Test"


def test_each_source_is_parsed_again_only_when_it_changes(build):
    first, second = build(), build()
    assert (second.notes, named_anchors(second)) == (first.notes, named_anchors(first))
    changed = build(papers=PAIR * 2, venues="toy")
    assert [line for line in changed.notes if "again" in line] == [
        'dblp: parsed again, because dataset.venues changed from null to ["toy"], dblp.xml changed'
    ]
    assert named_links(changed.graphs["dblp"]) == [("Ann Test", "Bob Test", 2)]


def test_no_email_address_is_cached(build, tmp_path):
    build()
    (path,) = (tmp_path / "cache").glob("nsf-*")
    assert b"Ann Test" in path.read_bytes()
    assert b"example.org" not in path.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nsf_path": None}, "dataset.nsf_path: set it"),
        ({"dblp_path": "nowhere.xml"}, "dataset.dblp_path: nowhere.xml does not exist"),
        ({"years": 2010}, "dataset.years"),
        ({"years": [2011, 2010]}, "dataset.years"),
        ({"times": "no"}, "dataset.times"),
        ({"years": [1900, 1901]}, "nsf.zip: no two people .* other years left out: 1"),
        ({"awards": []}, "nsf.zip: no two people .*no records found"),
        ({"papers": []}, "dblp.xml: no two people"),
    ],
)
def test_bad_settings_and_empty_sources(build, arguments, message):
    with pytest.raises(CrossnetError, match=message):
        build(**arguments)


def test_the_real_samples(real_data):
    study = nsf_dblp(real_data / "nsf-format", real_data / "dblp-xml-sample/allTagsData.xml")
    assert ("Given19 Family19", "Given20 Family19", 1) in named_links(study.graphs["nsf"])
    assert ("Daniel Gruss", "Michael Schwarz 0001", 2) in named_links(study.graphs["dblp"])
    assert study.alignments == []  # the NSF samples' names are made up
