"""The ranker's examples, from one fold of the training links after another."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch

from crossnet.data.core import Core
from crossnet.data.splitters import Fold
from crossnet.data.training_folds import FIRST_LINKS, FOLDS, Windows, shares_of, training_folds
from crossnet.features.pairs import PairFeature, describe
from crossnet.features.structure import Structure
from crossnet.features.training_pairs import TrainingPairs, repeat_pairs, training_pairs
from crossnet.models.tensors import Examples, PairData, columns

HIDDEN_LINKS = 15_000  # folds are added until each graph has hidden this many
FOLD_LINKS = 2_000_000  # or until the folds' graphs hold this many links in all
MOST_LINKS, MOST_TIMED_LINKS = 3 * HIDDEN_LINKS, 12_000  # among one graph's examples


@dataclass(frozen=True, eq=False)
class Drawn:
    """One graph's examples from fold `number`. See `Windows` for its `age`."""

    number: int
    new: TrainingPairs
    repeats: TrainingPairs | None
    age: float = 0.0


class Folds:
    def __init__(self, core: Core) -> None:
        self.core, self.windows = core, Windows.of(core)
        self.random = np.random.default_rng(int(torch.randint(2**31, ())))
        sizes = [len(each.train) for each in core.graphs.values()]
        wanted = (
            len(self.windows.bounds)
            if self.windows
            else 1 + math.ceil(FOLDS * (HIDDEN_LINKS - FIRST_LINKS) / min(sizes))
        )
        self.count = min(FOLDS, wanted, 1 + FOLD_LINKS // sum(sizes))

    def __iter__(self) -> Iterator[dict[str, Fold]]:
        return islice(training_folds(self.core, self.windows, self.random), self.count)

    def draw(self, number: int, fold: Fold, structure: Structure, features: Sequence[PairFeature]) -> Drawn:
        split, random = self.core.graphs[structure.own], self.random
        most = (MOST_TIMED_LINKS if structure.timed else MOST_LINKS) // self.count
        parts = [training_pairs(features, structure, split, fold, most, random)]
        parts += [repeat_pairs(features, structure, fold, random)] if fold.repeats is not None else []
        # A window that is shorter than the horizon, or a fold under a tenth, hides that many fewer links.
        windows = self.windows if fold.repeats is not None else None
        shift = np.log(windows.share if windows else FOLDS * shares_of(split.train)[number])
        new, *repeats = (replace(each, correction=each.correction + shift) for each in parts)
        return Drawn(number, new, next(iter(repeats), None), windows.ages[number] if windows else 0.0)

    def blank(self, structure: Structure, features: Sequence[PairFeature]) -> Drawn:
        """For a graph that no window has examples of. A ranker needs one, so here is one of no weight."""
        tuples = self.core.graphs[structure.own].train[:1].tuples
        columns = describe(features, structure, tuples)
        return Drawn(1, TrainingPairs(tuples, columns, np.zeros(1, bool), np.full(1, -20.0)), None)


def pair_data(
    drawn: Mapping[str, list[Drawn]],
    structures: Mapping[str, Structure],
    core: Core,
    own_feature: dict | None,
) -> dict[str, PairData]:
    """For graphs that share a ranker, and so a layout of its inputs and a numbering of their windows."""
    names = {graph: _by_role(list(each[0].new.features), structures[graph]) for graph, each in drawn.items()}
    keys = list(dict.fromkeys(key for each in names.values() for key in each))
    firsts = dict(zip(drawn, np.cumsum([0, *map(len, drawn.values())]).tolist(), strict=False))
    listed = {graph: [names[graph].get(key) for key in keys] for graph in drawn}

    def examples(graph: str, parts: Sequence[TrainingPairs]) -> Examples:
        def inputs(part: TrainingPairs) -> torch.Tensor:
            blank = np.full(len(part.pairs), np.nan)
            return columns(
                np.array([part.features.get(name or "", blank) for name in listed[graph]], np.float32)
            )

        pairs, is_link, correction = (
            torch.from_numpy(np.concatenate([getattr(part, name) for part in parts]))
            for name in ("pairs", "is_link", "correction")
        )
        window = torch.arange(len(parts)).repeat_interleave(torch.tensor([len(it.pairs) for it in parts]))
        unseen = (window == 0) & (drawn[graph][0].number == 0)
        table = torch.cat(list(map(inputs, parts)))
        return Examples(pairs.T, table, is_link.float(), correction.float(), unseen, firsts[graph] + window)

    new = {graph: examples(graph, [it.new for it in each]) for graph, each in drawn.items()}
    tables = [each.inputs for each in new.values()]
    count = torch.stack([len(it) * it[0].isfinite() for it in tables]).sum(0)
    mean = torch.stack([it.nansum(0) for it in tables]).sum(0) / count
    spread = (torch.stack([(it - mean).square_().nansum(0) for it in tables]).sum(0) / count).sqrt()
    # Many partners together get no more say than one, or a small graph would learn their noise.
    partners = max(1, *(len(structures[graph].partners) for graph in drawn))
    scale = spread.clamp(min=0.1) * torch.tensor(
        [partners if key.startswith("partner") else 1 for key in keys]
    )

    def standardised(each: Examples) -> Examples:
        return replace(each, inputs=each.inputs.sub_(mean).div_(scale).nan_to_num_())

    found = {}
    for graph, each in drawn.items():
        known, structure = [it.repeats for it in each if it.repeats], structures[graph]
        # A window in which a graph's data had ended, or paused, says nothing of its usual level.
        latest = next((place for place, it in enumerate(each) if it.new.is_link.any()), 0)
        found[graph] = PairData(
            standardised(new[graph]),
            standardised(examples(graph, known)) if any(it.is_link.any() for it in known) else None,
            listed[graph],
            keys,
            mean,
            scale,
            spread > 1e-4,
            structure,
            own_feature,
            tuple(drawn),
            [it.age for each in drawn.values() for it in each],
            firsts[graph] + latest,
            core.horizon if structure.timed else None,
        )
    return found


def _by_role(names: list[str], structure: Structure) -> dict[str, str]:
    """Each name under a key that means the same for any graph."""
    roles = {structure.own: "this graph"} | {
        it: f"partner {place}" for place, it in enumerate(structure.partners)
    }
    parts = [name.rpartition("/") for name in names]
    return {
        f"{roles.get(owner, owner)}/{label}": name
        for name, (owner, _, label) in zip(names, parts, strict=True)
    }
