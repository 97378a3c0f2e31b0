import numpy as np
import pytest

from crossnet.errors import CrossnetError
from crossnet.readers.sets import knowledge, multilingual
from crossnet.readers.sets.demo_triples import demo_triples
from crossnet.readers.sets.download import PublicFile, registry


def sizes(study):
    return {
        name: (
            graph.size,
            len(graph.relations),
            *(len(part or ()) for part in (graph.links, graph.valid, graph.test)),
        )
        for name, graph in study.graphs.items()
    }


def facts(graph):
    head, tail = graph.nodes[graph.links.pairs].T
    return set(zip(head, graph.relations[graph.links.relation], tail, strict=True))


def anchored(study, alignment, field="nodes"):
    left, right = (getattr(study.graphs[name], field) for name in (alignment.left, alignment.right))
    return dict(zip(left[alignment.pairs[:, 0]], right[alignment.pairs[:, 1]], strict=True))


def test_dbp5l_keeps_its_published_splits(real_data):
    study = multilingual.dbp5l()
    assert sizes(study) == {
        "el": (5210, 160, 8670, 4152, 1017),
        "en": (13951, 861, 48652, 24051, 7464),
        "es": (12342, 241, 33036, 16220, 4810),
        "fr": (13134, 236, 30139, 14705, 4171),
        "ja": (11763, 172, 17979, 8633, 2162),
    }
    assert len(study.alignments) == 10
    for alignment in study.alignments:
        assert any(left == right for left, right in anchored(study, alignment, "names").items())
        assert (alignment.pairs[:, 0] == alignment.pairs[:, 1]).mean() < 0.02


def test_epkg_in_chosen_languages(real_data):
    study = multilingual.epkg(["jp", "es"])
    assert sizes(study) == {"es": (9595, 21, 18086, 9038, 3032), "jp": (2642, 21, 10010, 5000, 1688)}
    assert [(alignment.name, len(alignment.pairs)) for alignment in study.alignments] == [("es--jp", 769)]


def test_freebase_beside_db15k(real_data):
    study = knowledge.fb15k237_db15k()
    assert sizes(study) == {
        "fb15k237": (14541, 237, 272115, 17535, 20466),
        "db15k": (12842, 279, 89197, 0, 0),
    }
    assert [graph.own_split for graph in study.graphs.values()] == [True, False]
    assert len(study.alignments[0].pairs) == 12658
    assert anchored(study, study.alignments[0], "names")["Andy Griffith"] == "Andy Griffith"


def test_wordnet(real_data):
    study = knowledge.wn18_dbpedia50()
    assert sizes(study) == {
        "wn18": (40943, 18, 141442, 5000, 5000),
        "dbpedia50": (30449, 365, 32203, 397, 10890),
    }
    assert ("03964744", "_hyponym", "04371774") in facts(study.graphs["wn18"])
    assert ("Ayn_Rand", "citizenship", "Soviet_Union") in facts(study.graphs["dbpedia50"])
    assert anchored(study, study.alignments[0], "names")["battle of britain"] == "Battle of Britain"
    assert sizes(knowledge.wn18rr()) == {"wn18rr": (40943, 11, 86835, 3034, 3134)}


@pytest.mark.parametrize("languages", ["de", [], ["en", "en"], ["en", "jp"]])
def test_bad_languages_are_refused_before_any_download(languages, monkeypatch):
    monkeypatch.delattr(PublicFile, "fetch")
    with pytest.raises(CrossnetError, match=r"^dataset\.languages: "):
        multilingual.dbp5l(languages)


def test_every_listed_file_is_pinned_to_a_commit():
    assert {(len(file.url.split("/")[5]), len(file.sha256)) for file in registry().values()} == {(40, 64)}


def test_the_demo_is_three_views_of_one_world():
    study = demo_triples()
    en, fr, ja = study.graphs.values()
    assert "generated" in study.name
    assert list(en.relations) == list(fr.relations)
    assert len(ja.relations) == len(en.relations) - 1
    assert not set(ja.relations) & set(en.relations)
    assert 0.3 < len(facts(en) & facts(fr)) / len(facts(fr)) < 0.7
    anchors = anchored(study, study.alignments[0])
    assert list(anchors) == list(anchors.values())
    assert len(anchors) == round(0.6 * len(set(en.nodes) & set(fr.nodes)))
    assert np.array_equal(demo_triples().graphs["ja"].links.keys, ja.links.keys)
    assert facts(demo_triples(seed=1).graphs["en"]) != facts(en)
