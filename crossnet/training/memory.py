"""Refusing a job that cannot fit, before it starts."""

from crossnet.data.split import Split
from crossnet.ops.memory import CELL_BYTES, CPU, free_bytes, require
from crossnet.training.examples import MOST_LINKS
from crossnet.training.plan import Plan

# Bytes beyond the data as read, as measured. A row is a node's width of float32.
TABLE_ROWS = {"whole": 7, "sampled": 3, "triples": 4}
LAYER_ROWS = {"whole": 3.5, "sampled": 2, "triples": 1}
WEIGHT_COPIES = 10
PER_LINK, PER_BASIS_LINK, PER_STRUCTURAL_LINK, PER_STRUCTURAL_NODE = 110, 72, 130, 200
PER_GRAPH_NODE, PER_EXAMPLE_LINK = 50, 6000
FIXED, CHUNKS = 250_000_000, 350_000_000  # the kernels and the trainer; the most that a ranking takes


def check_memory(plan: Plan, split: Split) -> None:
    sampled, device = plan.sampled(split), plan.device
    if plan.recipe.decoder_class.uses_pair_features and device != CPU:
        require(plan.ranks.local_count * (FIXED + _structures(split)), CPU, "set decoder=dot")
    sharers = plan.ranks.local_count if device == CPU else 1
    require(sharers * estimate(plan, split, sampled), device, _advice(plan, split, sampled, sharers))


def estimate(plan: Plan, split: Split, sampled: bool) -> float:
    """The bytes that one process takes on its device."""
    recipe, graphs = plan.recipe, [each.graph for each in split.graphs.values()]
    given = recipe.widths.widths.values() if isinstance(recipe.widths.widths, dict) else recipe.widths.widths
    width = max([recipe.widths.width, *(given or [])])
    table = width if recipe.inputs.table_width is None else recipe.inputs.table_width
    settings = getattr(recipe.encoder, "keywords", {})
    depth, bases = settings.get("depth", 2), settings.get("bases", 0)
    mode = "triples" if graphs[0].relations is not None else "sampled" if sampled else "whole"

    nodes, links = _sizes(split)
    floats = table * TABLE_ROWS[mode] + width * (depth * LAYER_ROWS[mode] + (depth + 2) * bases)
    weights = WEIGHT_COPIES * len(graphs) * (bases + 1) * width * (table + (depth - 1) * width)
    network = 4 * (nodes * floats + weights) + links * (PER_LINK + bases * PER_BASIS_LINK)
    features = sum(graph.features.nbytes for graph in graphs if graph.features is not None)
    structures = _structures(split) if recipe.decoder_class.uses_pair_features and plan.device == CPU else 0
    return FIXED + min(CHUNKS, CELL_BYTES * nodes**2) + network + features + structures


def _advice(plan: Plan, split: Split, sampled: bool, sharers: int) -> str:
    free = free_bytes(plan.device)
    if free < FIXED:
        return "free some memory"
    if sharers > 1:
        return "start fewer processes on this machine"
    settings = getattr(plan.recipe.encoder, "keywords", {})
    if "bases" in settings:
        return "lower encoder.bases and encoder.width"
    plain = next(iter(split.graphs.values())).graph.relations is None
    if plain and not sampled and estimate(plan, split, True) <= free:
        return "set batch.sample=true"
    return "lower encoder.width and inputs.table_width"


def _structures(split: Split) -> int:
    """What the structural decoder keeps on the host."""
    nodes, links = _sizes(split)
    examples = sum(min(len(each.train), MOST_LINKS) for each in split.graphs.values())
    # Each graph is laid out over the entities of all, of which there are at most as many as nodes.
    per_node = PER_STRUCTURAL_NODE + PER_GRAPH_NODE * len(split.graphs)
    return nodes * per_node + links * PER_STRUCTURAL_LINK + examples * PER_EXAMPLE_LINK


def _sizes(split: Split) -> tuple[int, int]:
    graphs = split.graphs.values()
    return sum(each.graph.size for each in graphs), sum(len(each.train) for each in graphs)
