"""The one figure by which runs are compared."""

from collections.abc import Mapping


def headline_metric(kind: str, protocol: str) -> str:
    """For runs that may each have stopped on another."""
    return {"graphs": "auc" if protocol == "paper" else "mrr", "triples": "mrr", "bipartite": "merit"}[kind]


def merit(metrics: Mapping[str, float], metric: str) -> float | None:
    """The validation figure, higher being better; None if nothing was validated."""
    value = metrics.get(f"valid/overall/{metric}")
    return -value if value is not None and metric == "rmse" else value
