"""Generated bipartite data, for trying crossnet out."""

from typing import Annotated

import numpy as np
from annotated_types import Ge
from scipy.sparse import csr_array

from crossnet.bounds import Seed
from crossnet.data.links import Links
from crossnet.data.similarity import from_features
from crossnet.data.study import TABLE, Study
from crossnet.readers.bipartite.study import Side, table_study

TOPIC_SIZE, LOANS, FRIENDS, WORDS = 20, 5, 4, 12


def demo_bipartite(readers: Annotated[int, Ge(40)] = 400, seed: Seed = 0) -> Study:
    """Readers borrow books, and have friends, mostly within one topic. A book's words hint at its topic."""
    random, topics = np.random.default_rng(seed), readers // TOPIC_SIZE

    def draws(count: int, each: int, among: int, stray: float) -> np.ndarray:
        """(count · each, 2) items and their draws. An item's topic is its number modulo `topics`."""
        items = np.arange(count).repeat(each)
        strays = random.random(len(items)) < stray
        topic = np.where(strays, random.integers(topics, size=len(items)), items % topics)
        return np.column_stack([items, topic + topics * random.integers(among // topics, size=len(items))])

    def counts(pairs: np.ndarray, shape: tuple[int, int]) -> csr_array:
        return csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=shape)

    def ids(word: str, count: int) -> np.ndarray:
        return np.array([f"{word} {number + 1:0{len(str(count))}}" for number in range(count)], object)

    books, words = 15 * topics, 30 * topics
    pairs = draws(readers, FRIENDS, readers, 0.25)
    friends = counts(pairs[pairs[:, 0] != pairs[:, 1]], (readers, readers))
    similarity = from_features(counts(draws(books, WORDS, words, 0.5), (books, words)), 10, tfidf=True)
    sides = [
        Side("left", ids("reader", readers), edges=(friends + friends.T).sign()),
        Side("right", ids("book", books), similarity=similarity),
    ]
    loans = Links(draws(readers, LOANS, books, 0.1))
    return table_study("demo_bipartite (generated)", sides, {TABLE: loans})
