"""Refusing a setting that the chosen model would never read, since it would change nothing."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from crossnet.config.keys import PARTS, choices, flatten, root_settings
from crossnet.config.label import preset
from crossnet.errors import CrossnetError

NETWORK_GROUPS = "|".join([*PARTS, "sampler", "feature"])
SOLVER_TRAINER = "accelerator|devices|max_steps|max_epochs|max_time|enable_progress_bar|limit_val_batches"


def refuse_unused(config: Mapping[str, Any]) -> None:
    usual = dict(flatten(preset("bipartite", "top") if _solves(config) else root_settings()))
    usual |= {"sampler.name": "uniform", "feature.name": "none", "sharing.gates": False}
    for pattern, reason in _unused(config):
        for key, value in flatten(config):
            if re.fullmatch(pattern, key) and value != usual.get(key):
                raise CrossnetError(f"{key.removesuffix('.name')}={value} is not used {reason}; leave it out")


def _solves(config: Mapping[str, Any]) -> bool:
    return config["kind"] == "bipartite" and bool(config["method"]["_target_"])


def _unused(config: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Patterns of keys, each with the reason why."""
    if _solves(config):
        reason = f"by method={config['method']['name']}, which is solved and not trained by gradient"
        yield rf"({NETWORK_GROUPS})\.name", reason
        yield rf"({NETWORK_GROUPS}|inputs|loss|optimizer)\..+", reason
        yield rf"batch\.(?!check_memory).+|stopping\.(?!metric).+|trainer\.(?!({SOLVER_TRAINER})\b).+", reason
    if not config["regularizer"]["_target_"]:
        yield r"loss\.(beta|gamma).*", "without a regularizer"
    if config["decoder"]["name"] in set(choices("decoder")) - {"structural"}:  # the user's own may take one
        yield r"feature\.name", "without decoder=structural, as in model=bridge on plain graphs"
    if config["kind"] == "triples":
        yield r"sampler\.name|sharing\.gates", "on knowledge graphs"
        yield r"batch\.(sample|links|neighbours|most_steps)", "on knowledge graphs"
    elif config["encoder"]["name"] != "rgcn":  # which sets batch.triples, and is refused for its own sake
        yield r"batch\.(triples|least_steps)", "except on knowledge graphs"
    if config["kind"] == "bipartite":
        yield r"evaluation\.(filter|scored_links|ranked_links|ranked_valid_links)", "on bipartite data"
        yield r"split\.keep_anchors", "on bipartite data"
        if isinstance(config["target"], str) and config["target"] != "links":  # a preset gives a place
            yield "target", "on bipartite data, whose links are always the target"
