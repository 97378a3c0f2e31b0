"""Pooling the test questions of several periods and graphs: the figures of a back-test."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crossnet.reports.dependence import Dependence

OVERALL, ALL = "overall", "all"  # in place of a graph, which cannot have that name, and of a cut
QUESTION = ["cut", "graph", "link", "end"]
RESULTS = ["graph", "cut", "metric", "links", "method", "role", "mean", "low", "high"]
GAINS = ["graph", "cut", "metric", "links", "model", "over", "role", "mean", "low", "high"]


def pool_ranks(
    ranks: pd.DataFrame, roles: Mapping[str, str], controls: Mapping[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Frames of RESULTS and of paired GAINS: over everything, for each cut, and for each of several graphs.

    Every question counts once, so that a larger graph or period weighs more. Seeds are averaged first.

    Args:
        ranks: rows of `ranked_questions`, with their `graph` and `cut`.
        roles: for each method, "model", "baseline" or "control".
        controls: the method that is each model's control, if it has one.
    """
    scores = {"mrr": 1 / ranks["rank"], "hits@10": (ranks["rank"] <= 10).astype(float)}
    if ranks["new_rank"].isna().any():  # without mirrored links, it would say the same
        scores["new_mrr"] = 1 / ranks["new_rank"]
    means = ranks.assign(**scores).groupby([*QUESTION, "method"], sort=False)[list(scores)].mean()
    values = means.unstack("method")
    questions = ranks.drop_duplicates(QUESTION).set_index(QUESTION).loc[values.index].reset_index()
    # Each graph numbers its own groups.
    groups = questions.groupby(["graph", "group"]).ngroup()
    questions["group"] = groups.where(questions["group"] >= 0, -1)

    graphs, cuts = ranks["graph"].unique(), ranks["cut"].unique()
    scopes = [(OVERALL, cut) for cut in (ALL, *cuts)] + [(graph, ALL) for graph in graphs if len(graphs) > 1]
    results, gains = [], []
    for graph, cut in scopes:
        members = (questions["graph"].eq(graph) | (graph == OVERALL)) & (
            questions["cut"].eq(cut) | (cut == ALL)
        )
        scope = _Scope(questions[members], values[members.to_numpy()], roles)
        for metric in scores:
            place = {"graph": graph, "cut": cut, "metric": metric}
            results += [place | row for row in scope.results(metric)]
            gains += [place | row for row in scope.gains(metric, controls)]
    return pd.DataFrame(results, columns=RESULTS), pd.DataFrame(gains, columns=GAINS)


class _Scope:
    """Some questions, and the methods that were run on all of their graphs and cuts."""

    def __init__(self, questions: pd.DataFrame, values: pd.DataFrame, roles: Mapping[str, str]) -> None:
        self.values = values
        self.dependence = Dependence(*(questions[name].to_numpy() for name in ("one", "other", "group")))
        self.link = questions.groupby(QUESTION[:-1]).ngroup().to_numpy()
        complete = values["mrr"].notna().groupby(level=["cut", "graph"]).any().all()
        self.roles = {method: role for method, role in roles.items() if complete.get(method)}

    def results(self, metric: str) -> Iterator[dict[str, Any]]:
        for method, role in self.roles.items():
            if estimate := self._estimate(self.values[metric, method]):
                yield {"method": method, "role": role} | estimate

    def gains(self, metric: str, controls: Mapping[str, str]) -> Iterator[dict[str, Any]]:
        values = self.values[metric]
        baselines = [method for method, role in self.roles.items() if role == "baseline"]
        best = max(baselines, key=lambda method: values[method].mean(), default=None)
        for model in (method for method, role in self.roles.items() if role == "model"):
            for role, other in (("baseline", best), ("control", controls.get(model))):
                if other in self.roles and (estimate := self._estimate(values[model] - values[other])):
                    yield {"model": model, "over": other, "role": role} | estimate

    def _estimate(self, values: pd.Series) -> dict[str, float]:
        if not (links := len(np.unique(self.link[values.notna()]))):
            return {}
        return {"links": links, **self.dependence.estimate(values.to_numpy())._asdict()}
