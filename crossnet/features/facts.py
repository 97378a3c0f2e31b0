"""The features of triples that have times: the rules, with facts that fade."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from crossnet.alignment.entities import Entities
from crossnet.data.core import Core, Kept
from crossnet.data.links import row_keys
from crossnet.data.matrices import entries_at, inverted, spans
from crossnet.features.fading import IDLE, OF_PATHS, Present, faded
from crossnet.features.rules import BASELINE, FACTS, RULE_WEIGHTS, Rules, facts_of_core


@dataclass(frozen=True, eq=False)
class Facts:
    """What one knowledge graph knows at one time, of itself and of the graphs that are aligned with it.

    Attributes:
        triples: (f, 3) as `Rules` takes them, and `size` and `relations` too.
        faded: for each half-life, (f,) the sum of each fact's faded occurrences.
    """

    triples: np.ndarray
    faded: dict[str, np.ndarray]
    size: int
    relations: int

    @staticmethod
    def of(name: str, core: Core, entities: Entities | None, present: Present) -> Facts:
        triples, sources, rows = facts_of_core(name, core, entities)
        weights = {}
        for half_life in OF_PATHS:
            histories = [core.graphs[each].history for each in sources]
            totals = [
                np.bincount(np.unique(it.keys, return_inverse=True)[1], faded(present.ages(it), half_life))
                for it in histories
            ]
            weights[half_life] = np.concatenate([np.tile(it, 2) for it in totals])[rows].astype(np.float32)
        return Facts(triples, weights, core.graphs[name].graph.size, 2 * int(core.kept[name].relations.sum()))

    def spread(self, kept: Kept) -> Facts:
        sizes = {"size": len(kept.nodes), "relations": 2 * len(kept.relations)}
        return replace(self, triples=kept.triples(self.triples), **sizes)  # type: ignore[arg-type]

    def __call__(self, triples: np.ndarray) -> dict[str, np.ndarray]:
        """(m, 3) → (m,) for each name."""
        rules, count, (heads, tails, relations) = self.rules, len(triples), triples.T
        places, pairs = rules.find(heads, tails)
        linked = rules.of_links(pairs, relations[places])
        columns = {name: np.bincount(places, values, count) for name, values in linked.items()}
        columns["itself"] = heads == tails
        terms = [RULE_WEIGHTS[name] * values for name, values in columns.items()]
        asked = {"tail": triples, "head": inverted(triples, self.relations // 2)}
        for end, each in asked.items():
            answers = Rules.of_answers(entries_at(rules.answers, each[:, 2], each[:, 1]))
            columns |= {f"{name} of {end}": values for name, values in answers.items()}
            terms += [RULE_WEIGHTS[name] * values / 2 for name, values in answers.items()]

        owner, entries = spans(rules.relations_of.indptr, pairs)
        row, held = places[owner], rules.relations_of.indices[entries]
        confidence = entries_at(rules.confidence, relations[row], held)
        for half_life, answers in self.answers.items():
            weights = self.faded[half_life][self._order[entries]]
            same = weights * (held == relations[row])
            columns[f"log {half_life} confidence"] = np.log1p(
                1000 * np.bincount(row, confidence * weights, count)
            )
            columns[f"log {half_life} fact"] = np.log1p(1000 * np.bincount(row, same, count))
            columns[f"log {half_life} relation activity"] = np.log(IDLE + answers.sum(1)[relations])
            for end, each in asked.items():
                columns[f"log {half_life} answers of {end}"] = np.log(
                    IDLE + entries_at(answers, each[:, 2], each[:, 1])
                )
        activity, popularity = (
            columns[f"{name} of head"] + columns[f"{name} of tail"]
            for name in (f"log {OF_PATHS[0]} answers", "log answer count")
        )
        baselines = {"rules": np.sum(terms, axis=0), "popularity": popularity, "activity": activity}
        named = {FACTS + name: values for name, values in columns.items()}
        return named | {BASELINE + name: values for name, values in baselines.items()}

    def with_relations(self, pairs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """(m, 2) → (m, 3), with any relation, or one that the head or the tail has had at that end."""
        way, relations = (
            random.integers(3, size=len(pairs)),
            random.integers(self.relations // 2, size=len(pairs)),
        )
        for end, had in enumerate(self._had):
            starts, counts = had.indptr[pairs[:, end]], np.diff(had.indptr)[pairs[:, end]]
            some = (way == end) & (counts > 0)
            relations[some] = had.indices[starts[some] + random.integers(counts[some])]
        return np.column_stack([pairs, relations])

    def relation_odds(self, triples: np.ndarray) -> np.ndarray:
        """(m,) the chance that `with_relations` gives each pair its relation."""
        odds = np.full(len(triples), anyhow := 2 / self.relations)
        for end, had in enumerate(self._had):
            counts = np.diff(had.indptr)[triples[:, end]]
            odds = odds + np.where(
                counts, entries_at(had, triples[:, end], triples[:, 2]) / counts.clip(1), anyhow
            )
        return odds / 3

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.triples.astype(np.int64), self.size, self.relations)

    @cached_property
    def answers(self) -> dict[str, csr_array]:
        """(2r, n) for each half-life, the faded count of each answer to each relation."""
        own = self.triples[:, 2] < self.relations
        places, shape = tuple(self.triples[own][:, [2, 1]].T), (self.relations, self.size)
        return {name: csr_array((each[own], places), shape) for name, each in self.faded.items()}

    @cached_property
    def _order(self) -> np.ndarray:
        """(f,) the facts as the entries of `Rules.relations_of` have them."""
        return np.lexsort([self.triples[:, 2], row_keys(self.triples[:, :2].astype(np.int64))])

    @cached_property
    def _had(self) -> list[csr_array]:
        """(n, r) the relations of which each node has been a head; and those of which it has been a tail."""
        count, answers = self.relations // 2, self.rules.answers.sign()
        return [answers[count:].T.tocsr(), answers[:count].T.tocsr()]
