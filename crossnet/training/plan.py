"""A checked config, as typed values. Config dictionaries go no further in than this."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from annotated_types import Ge

from crossnet.bounds import Count, NonNegative, Positive, Seed
from crossnet.config.binding import bind, bind_target, checked
from crossnet.data.split import Split
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import TABLE
from crossnet.errors import CrossnetError, unknown
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.features.pairs import Checked
from crossnet.models.decoders import Decoder
from crossnet.models.inputs import InputSettings
from crossnet.models.model import LossSettings, Recipe, Widths
from crossnet.models.samplers import Sampler
from crossnet.solvers.methods import Method
from crossnet.training.devices import unused_card
from crossnet.training.ranks import LAUNCH, Ranks
from crossnet.training.strategies import Phase

# crossnet sets these itself, or they would break the rule that a batch is one step of the optimiser.
RESERVED = {"callbacks", "plugins", "logger", "enable_checkpointing", "num_nodes", "barebones"}
RESERVED |= {"fast_dev_run", "overfit_batches", "limit_train_batches", "accumulate_grad_batches"}
RESERVED |= {"val_check_interval"}
_LIMIT = Annotated[int, Ge(1)] | Literal[-1] | None
# The arguments that crossnet reads. Lightning checks the others.
TRAINER_TYPES: dict[str, Any] = {
    "accelerator": Literal["auto", "cpu", "cuda", "gpu"],
    "strategy": Literal["auto", "ddp"],
    "precision": Literal[32, "32", "32-true", "16-mixed", "bf16-mixed"],
    "max_steps": _LIMIT,
    "max_epochs": _LIMIT,
    "check_val_every_n_epoch": Count,
    "limit_val_batches": Literal[0, 1] | None,  # validation takes every graph or none
    "log_every_n_steps": Count,
    "enable_progress_bar": bool,
}
WHOLE_SIZE = 500_000


@dataclass(frozen=True)
class BatchSettings:
    """See conf/config.yaml."""

    triples: Count = 2000
    least_steps: Count = 10
    sample: bool | None = None
    links: Count = 4096
    neighbours: Count = 10
    most_steps: Count = 1000
    check_memory: bool = True


@dataclass(frozen=True)
class OptimizerSettings:
    """See conf/config.yaml."""

    method: Literal["adam", "adagrad"]
    lr: Positive
    table_lr: Positive
    table_decay: NonNegative

    def __post_init__(self) -> None:
        if self.table_decay and self.method != "adam":
            raise CrossnetError("optimizer.table_decay needs optimizer.method=adam")


@dataclass(frozen=True)
class StoppingSettings:
    """See conf/config.yaml."""

    metric: Literal["auc", "ap", "mrr", "merit", "map", "ndcg@3", "ndcg@10", "rmse"]
    patience: Count | None
    min_gain: NonNegative
    epochs: Count


@dataclass(frozen=True)
class Plan:
    seed: int
    target: str | int | None
    refit: bool
    split: SplitSettings
    method: Method | None
    recipe: Recipe
    strategy: Callable[..., list[Phase]]
    optimizer: OptimizerSettings
    stopping: StoppingSettings
    evaluation: EvaluationSettings
    trainer: dict[str, Any]
    batch: BatchSettings
    ranks: Ranks
    device: torch.device
    checkpoint_seconds: float
    most_seconds: float

    @staticmethod
    def of(config: dict[str, Any]) -> Plan:
        encoder = dict(config["encoder"])
        widths = {key: encoder.pop(key) for key in ("width", "widths") if key in encoder}
        recipe = Recipe(
            bind(InputSettings, config["inputs"], "inputs")(),
            bind(Widths, widths, "encoder")(),
            bind_target(encoder, "encoder"),
            bind_target(config["decoder"], "decoder", Decoder),
            config["decoder"],
            bind_target(config["sharing"], "sharing")(),
            config["regularizer"]["_target_"] and bind_target(config["regularizer"], "regularizer"),
            bind_target(config["sampler"], "sampler", Sampler),
            config["feature"] if config["feature"]["_target_"] and Checked(config["feature"]) else None,
            bind(LossSettings, config["loss"], "loss")(),
        )
        trainer = _trainer_arguments(config["trainer"])
        ranks = Ranks.of(trainer.get("strategy", "auto"))
        return Plan(
            checked(config["seed"], Seed, "seed"),
            checked(config["target"], int | str | None, "target"),
            checked(config["refit"], bool, "refit"),
            SplitSettings.of(config),
            _method(config),
            recipe,
            bind_target(config["strategy"], "strategy"),
            bind(OptimizerSettings, config["optimizer"], "optimizer")(),
            bind(StoppingSettings, config["stopping"], "stopping")(),
            EvaluationSettings.of(config),
            trainer,
            bind(BatchSettings, config["batch"], "batch")(),
            ranks,
            _device(trainer, ranks),
            checked(config["checkpoint"]["every_seconds"], NonNegative, "checkpoint.every_seconds"),
            _seconds(trainer.get("max_time")),
        )

    @property
    def validates(self) -> bool:
        return self.trainer.get("limit_val_batches") != 0

    def sampled(self, split: Split) -> bool:
        """Whether plain graphs train in mini-batches. It depends on their size, and not on the machine."""
        graphs, asked = split.graphs.values(), self.batch.sample
        if any(each.graph.relations is not None for each in graphs):
            return False
        encoder = getattr(self.recipe.encoder, "func", None)
        able = getattr(encoder, "samples", False) and self.recipe.decoder_class.samples
        if (asked or self.ranks.count > 1) and (asked is False or not able):
            raise CrossnetError(
                "batch.sample=true and trainer.strategy=ddp train in mini-batches, which need encoder=gcn, "
                "vgae or lookup, decoder=dot or structural, and batch.sample not false"
            )
        large = sum(each.graph.size + len(each.train) / 4 for each in graphs) > WHOLE_SIZE
        return (able and large) or self.ranks.count > 1 if asked is None else asked

    def step_limit(self, steps_per_epoch: int) -> int | None:
        """The user's own, if there is one."""
        units = {"max_steps": 1, "max_epochs": steps_per_epoch}
        limits = [self.trainer[key] * it for key, it in units.items() if self.trainer[key] not in (None, -1)]
        return min(limits, default=None)

    def phases(self, split: Split) -> list[Phase]:
        graphs, target = tuple(split.graphs), self.target
        if any(each.graph.sides for each in split.graphs.values()):  # whichever place a preset names
            target = TABLE
        if isinstance(target, int) and -len(graphs) <= target < len(graphs):
            target = graphs[target]
        if target is not None and target not in graphs:
            raise unknown("target", str(target), graphs)
        return self.strategy(graphs, target)


def _method(config: dict[str, Any]) -> Method | None:
    if not config["method"]["_target_"]:
        return None
    name = f"model={config['model']} with method={config['method']['name']}"
    if config["kind"] != "bipartite":
        raise CrossnetError(f"{name} is for bipartite data, and dataset={config['dataset']['name']} is not")
    return bind_target(config["method"], "method")()


def _trainer_arguments(given: dict[str, Any]) -> dict[str, Any]:
    for name in sorted(RESERVED & given.keys()):
        raise CrossnetError(f"trainer.{name}: crossnet manages this argument of Lightning's Trainer itself")
    return {name: checked(it, TRAINER_TYPES.get(name, Any), f"trainer.{name}") for name, it in given.items()}


def _seconds(max_time: Any) -> float:
    """As Lightning reads it."""
    if max_time is None:
        return math.inf
    from pytorch_lightning.callbacks import Timer

    try:
        return Timer(max_time).time_remaining() or 0
    except Exception as error:
        raise CrossnetError(f"trainer.max_time: expected DD:HH:MM:SS; got {max_time!r}") from error


def _device(trainer: dict[str, Any], ranks: Ranks) -> torch.device:
    accelerator, devices = trainer["accelerator"], trainer.get("devices", 1)
    if not (devices in (1, "auto") or (isinstance(devices, list) and len(devices) == 1)):
        raise CrossnetError(
            f"trainer.devices: a process takes one device, such as 1 or [0]; for more, run {LAUNCH}"
        )
    if isinstance(devices, list) and ranks.count > 1:
        raise CrossnetError("trainer.devices: under torchrun, choose the GPUs with CUDA_VISIBLE_DEVICES")
    if accelerator == "cpu" or (accelerator == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = devices[0] if isinstance(devices, list) else ranks.local_rank
    if index not in range(torch.cuda.device_count()):
        hint = None if torch.cuda.device_count() else unused_card()
        problem = hint or f"torch finds no GPU {index}; set it to cpu"
        raise CrossnetError(f"trainer.accelerator={accelerator}: {problem}")
    return torch.device("cuda", index)
