"""Refusing a job that cannot fit, before it starts."""

import torch

from crossnet.data.split import Split
from crossnet.errors import CrossnetError
from crossnet.ops.memory import free_bytes
from crossnet.training.plan import Plan

# Bytes beyond the data as read, measured on two-layer models. A vector is one node's width in float32.
VECTORS = {"whole": 14, "sampled": 7, "triples": 6}
PER_LINK, PER_STRUCTURAL_LINK, PER_STRUCTURAL_NODE = 110, 130, 200
FIXED = 600_000_000


def require(needed: float, device: torch.device, advice: str) -> None:
    if needed > (free := free_bytes(device)):
        raise CrossnetError(
            f"this job needs about {needed / 1e9:.1f} GB more on {device.type}, and "
            f"{free / 1e9:.1f} GB is free; {advice}, or to try anyway set batch.check_memory=false"
        )


def check_memory(plan: Plan, split: Split) -> None:
    sampled, advice = plan.sampled(split), "lower encoder.width and inputs.table_width"
    plain = next(iter(split.graphs.values())).graph.relations is None
    if plain and not sampled and estimate(plan, split, True) <= free_bytes(plan.device):
        advice = "set batch.sample=true"
    require(estimate(plan, split, sampled), plan.device, advice)


def estimate(plan: Plan, split: Split, sampled: bool) -> float:
    graphs, widths = list(split.graphs.values()), plan.recipe.widths
    given = widths.widths.values() if isinstance(widths.widths, dict) else widths.widths or []
    width = max(widths.width, plan.recipe.inputs.table_width or 0, *given)
    mode = "triples" if graphs[0].graph.relations is not None else "sampled" if sampled else "whole"
    structural = plan.recipe.structural and plan.device.type == "cpu"
    nodes, links = sum(each.graph.size for each in graphs), sum(len(each.train) for each in graphs)
    features = sum(each.graph.features.nbytes for each in graphs if each.graph.features is not None)
    per_node = 4 * width * VECTORS[mode] + structural * PER_STRUCTURAL_NODE
    return FIXED + features + nodes * per_node + links * (PER_LINK + structural * PER_STRUCTURAL_LINK)
