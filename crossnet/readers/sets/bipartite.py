"""The public bipartite sets. Ids are those of the source files."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import pooch
from scipy.sparse import csr_array

from crossnet.bounds import Count
from crossnet.data.build import numbers_as_ids, positions
from crossnet.data.links import Links
from crossnet.data.similarity import from_features, from_table
from crossnet.data.study import TABLE, Study
from crossnet.errors import CrossnetError
from crossnet.readers.bipartite.study import Side, table_study
from crossnet.readers.bipartite.values import Values
from crossnet.readers.sets.download import data_folder, fetch

NEIGHBOURS = 20
MOVIELENS = "https://files.grouplens.org/datasets/movielens/ml-100k.zip"
MOVIELENS_FILES = {
    "u.data": "06416e597f82b7342361e41163890c81036900f418ad91315590814211dca490",
    "u.item": "553841ebc7de3a0fd0d6b62a204ea30c1e651aacfb2814c7a6584ac52f2c5701",
    "u.user": "f120e114da2e8cf314fd28f99417c94ae9ddf1cb6db8ce0e4b5995d40e90e62c",
}


def courses(
    school: Literal["mit", "cmu", "princeton", "cmu_split", "cmu_cells"] = "mit",
    neighbours: Count = NEIGHBOURS,
) -> Study:
    """Each course's prerequisites, and its words; or CMU with the authors' graph, labels and split."""
    if school in ("cmu_split", "cmu_cells"):
        side, parts = _labelled_courses()
        if school == "cmu_cells":
            parts = {TABLE: Links.union(list(parts.values()))}
    else:
        side, parts = _described_courses("prc" if school == "princeton" else school, neighbours)
    return table_study(f"courses ({school})", [side, replace(side, name="prerequisite")], parts, one_set=True)


def _labelled_courses() -> tuple[Side, dict[str, Links]]:
    def rows(name: str) -> tuple[np.ndarray, np.ndarray]:
        table = np.loadtxt(fetch(f"courses/TOP/data/cmu/{name}.txt"), np.int64)
        return table[:, :2] - 1, table[:, 2].astype(float)

    pairs, weights = rows("graph")
    shape = (pairs.max() + 1,) * 2
    similarity = csr_array((weights, tuple(pairs.T)), shape)
    side = Side("course", _ids_from_one(shape[0]), similarity=similarity.maximum(similarity.T))
    parts = {part: rows(f"link.{part}") for part in ("train", "test")}
    return side, {part: Links(pairs, label=labels) for part, (pairs, labels) in parts.items()}


def _described_courses(stem: str, neighbours: int) -> tuple[Side, dict[str, Links]]:
    lines = fetch(f"courses/CGL/data/{stem}.lsvm").read_text("ascii").splitlines()
    entries = [(row, *entry.split(":")) for row, line in enumerate(lines) for entry in line.split()[1:]]
    course, word, count = np.array(entries, float).T
    words = csr_array((count, (course.astype(int), word.astype(int))), (len(lines), int(word.max()) + 1))
    side = Side("course", _ids_from_one(len(lines)), similarity=from_features(words, neighbours))
    links = np.loadtxt(fetch(f"courses/CGL/data/{stem}.link"), np.int64)[:, ::-1] - 1
    return side, {TABLE: Links(links)}


def cora(neighbours: Count = NEIGHBOURS) -> Study:
    """The papers that each paper cites, and the words of each."""
    papers = pd.read_csv(fetch("cora/cora.content"), sep="\t", header=None, index_col=0)
    ids, words = papers.index.to_numpy(), csr_array(papers.iloc[:, :-1].to_numpy(float))
    side = Side("citing", numbers_as_ids(ids), similarity=from_features(words, neighbours))
    citations = np.loadtxt(fetch("cora/cora.cites"), np.int64)[:, ::-1]
    links = Links(positions(citations, ids))
    return table_study("cora", [side, replace(side, name="cited")], {TABLE: links}, one_set=True)


def movielens(neighbours: Count = NEIGHBOURS, values: Values = "ratings") -> Study:
    """MovieLens-100K: ratings; users by age, sex and occupation; films by year and genres."""
    folder = data_folder() / "ml-100k"
    for name, sha256 in MOVIELENS_FILES.items():
        if not (folder / name).is_file() or pooch.file_hash(str(folder / name)) != sha256:
            raise CrossnetError(
                f"{folder / name}: missing or changed. MovieLens may not be passed on, so get {MOVIELENS} "
                f"and unpack it in {folder.parent}"
            )
    users, films = (
        pd.read_csv(folder / name, sep="|", header=None, encoding="latin-1") for name in ("u.user", "u.item")
    )
    people = pd.get_dummies(users[[1, 2, 3]]).to_numpy(float)
    kinds = np.column_stack([films[2].str[-4:].astype(float), films.iloc[:, 5:]])
    similar_users, similar_films = (from_features(each, neighbours, tfidf=False) for each in (people, kinds))
    sides = [
        Side("user", _ids_from_one(len(users)), similarity=similar_users),
        Side("film", _ids_from_one(len(films)), films[1].to_numpy(object), similarity=similar_films),
    ]
    ratings = np.loadtxt(folder / "u.data", np.int64)
    pairs, stars = ratings[:, :2] - 1, ratings[:, 2].astype(float)
    links = Links(pairs, stars.astype(np.float32)) if values == "links" else Links(pairs, label=stars)
    return table_study("movielens", sides, {TABLE: links})


def yamanishi(targets: Literal["gpcr", "nr"] = "gpcr") -> Study:
    """Which drugs act on which receptors, with the similarity of their structures and sequences."""
    interactions, *tables = (
        pd.read_csv(fetch(f"yamanishi/{targets}_{name}.txt"), sep="\t", index_col=0)
        for name in ("admat_dgc", "simmat_dc", "simmat_dg")
    )
    sides = [
        Side(name, ids.to_numpy(object), similarity=from_table(table.loc[ids, ids].to_numpy()))
        for name, ids, table in zip(("drug", "target"), interactions.T.axes, tables, strict=True)
    ]
    values = interactions.T.to_numpy(float)
    links = Links(np.indices(values.shape).reshape(2, -1).T, label=values.ravel())
    return table_study(f"yamanishi ({targets})", sides, {TABLE: links})


def _ids_from_one(count: int) -> np.ndarray:
    return numbers_as_ids(np.arange(1, count + 1))
