"""Refusing a setting that the chosen model would never read, since it would change nothing."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from crossnet.config.keys import flatten, root_settings
from crossnet.config.label import preset
from crossnet.errors import CrossnetError

# What a solver, which has none of these parts, leaves them at.
NO_PARTS = {"encoder": "gcn", "decoder": "dot", "sharing": "none", "regularizer": "none", "strategy": "joint"}
NO_PARTS |= {"sampler": "uniform", "feature": "none"}
SOLVER_TRAINER = "accelerator|devices|max_steps|max_epochs|max_time|enable_progress_bar|limit_val_batches"


def refuse_unused(config: Mapping[str, Any]) -> None:
    given = dict(flatten(config))
    usual = dict(flatten(root_settings())) | {f"{group}.name": name for group, name in NO_PARTS.items()}
    if config["method"]["_target_"]:
        usual |= dict(flatten(preset("bipartite", "top")))
    for pattern, reason in _unused(config):
        for key, value in given.items():
            if re.fullmatch(pattern, key) and value != usual.get(
                key, False if key == "sharing.gates" else None
            ):
                raise CrossnetError(f"{key.removesuffix('.name')}={value} is not used {reason}; leave it out")


def _unused(config: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Patterns of keys, each with the reason why."""
    if config["method"]["_target_"]:
        reason = f"by model={config['model']}, which is solved and not trained by gradient"
        yield rf"({'|'.join(NO_PARTS)})\.name", reason
        yield rf"({'|'.join(NO_PARTS)}|inputs|loss|optimizer)\..+", reason
        yield rf"batch\.(?!check_memory).+|stopping\.(?!metric).+|trainer\.(?!({SOLVER_TRAINER})$).+", reason
    if not config["regularizer"]["_target_"]:
        yield r"loss\.(beta|gamma).*", "without a regularizer"
    if config["decoder"]["name"] != "structural":
        yield r"feature\.name", "without decoder=structural, as in model=bridge on plain graphs"
    if config["kind"] == "triples":
        yield (
            r"sampler\.name|sharing\.gates|batch\.(sample|links|neighbours|most_steps)",
            "on knowledge graphs",
        )
    else:
        yield r"batch\.(triples|least_steps)", "except on knowledge graphs"
    if config["kind"] == "bipartite":
        yield (
            r"evaluation\.(filter|scored_links|ranked_links|ranked_valid_links)|split\.keep_anchors",
            "on bipartite data",
        )
        if (
            isinstance(config["target"], str) and config["target"] != "links"
        ):  # a preset names one by its place
            yield "target", "on bipartite data, whose links are always the target"
