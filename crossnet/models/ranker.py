"""The ranker: a small network that scores a pair from its named features. Graphs with times share one."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from crossnet.features.rules import BASELINE
from crossnet.models.odds import WINDOW_PULL, Outcomes
from crossnet.models.tensors import Examples, PairData
from crossnet.scoring.reranker import EMBEDDING_INPUTS, Calibration, embedding_inputs, mlp

MEMORY = 0.9  # of the running mean of the weights, which is what gets exported
LINEAR_PULL = 30  # with times, the linear parts are held this many times as firmly as the hidden layers
NEAR, FAR = "active_paths", "activity"  # the baselines that a ranker with times starts from


class Ranker(nn.Module):
    """The log odds of a link are a linear function of the features, plus two hidden layers.

    With times, links have two causes, whose odds add up: the ends are near each other, or both are just
    active. Each cause has a linear function, and a level for each window. A prediction takes the latest.

    Args:
        embedding: whether its logit is an input. pace: how much faster than other weights these move.
    """

    average: Tensor
    centre: Tensor
    pull: Tensor
    used: Tensor

    def __init__(self, data: Mapping[str, PairData], embedding: bool, hidden: int, prior: float, pace: float):
        super().__init__()
        self.data, self.pace, self.first = data, pace, next(iter(data.values()))
        self.of_embedding, self.timed = EMBEDDING_INPUTS * embedding, self.first.horizon is not None
        self.size = sum(len(each.examples.inputs) for each in data.values())
        self.calibrations: dict[str, Calibration] = {}
        rows = len(self.first.names) + len(self.of_embedding) + 1
        # The weights are one vector, which `_parts` cuts into the layers that `mlp` takes, and the levels.
        self.shapes: list[tuple[int, ...]] = [(rows, hidden + 1), (hidden + 1, hidden), (hidden + 1, 1)]
        first, second, last = (torch.randn(shape) / (2 * shape[0]) ** 0.5 for shape in self.shapes)
        self.shapes += [(rows,), (self.first.windows, 2)] * self.timed
        centre = torch.zeros(sum(map(math.prod, self.shapes)))
        pull = torch.full_like(centre, prior)
        linear, _, _, *timed = self._parts(centre)
        used = torch.ones_like(first)
        if self.timed:
            # The hidden layers could give no meaning to an input that never varied, as whether a node is new.
            # From the embedding's inputs they would tell the latest window, and learn its noise.
            used[:-1, 1:] = pad(self.first.varies.cpu(), (0, len(self.of_embedding)))[:, None]
            self._start_as_baselines(linear[:, 0], *timed)
            near, _, _, far, levels = self._parts(pull)
            near[:-1, 0], far[:-1], levels[:] = LINEAR_PULL * prior, LINEAR_PULL * prior, WINDOW_PULL
        else:
            linear[:, 0] = self._path_heuristic()
        first[:, 0] = linear[:, 0]
        start = torch.cat([layer.flatten() for layer in (first, second, last / 10, *timed)])
        self.network = nn.Parameter(start / pace)
        self.register_buffer("average", self.network.detach().clone())
        self.register_buffer("centre", centre, persistent=False)
        self.register_buffer("used", used, persistent=False)
        self.register_buffer("pull", pull, persistent=False)

    def loss(self, name: str, examples: Examples, logits: Tensor | None) -> Tensor:
        """Args: logits, (m,) the embedding's."""
        with torch.no_grad():
            self.average.lerp_(self.network, 1 - MEMORY ** (1 / len(self.data)))
        weights = self.pace * self.network
        scores = self._scores(weights, examples, logits) + examples.correction
        loss = nn.functional.binary_cross_entropy_with_logits(scores, examples.is_link)
        # A graph counts by its examples, or the noise of a sparse one would be learned for all.
        share = len(self.data) * len(self.data[name].examples.inputs) / self.size
        return share * loss + (self.pull * (weights - self.centre).square()).sum() / 2 / self.size

    def baselines(self, name: str) -> list[str]:
        """Those whose scores are among the inputs."""
        return [it.removeprefix(BASELINE) for it in self.data[name].names if it and it.startswith(BASELINE)]

    @torch.no_grad()
    def scores(self, examples: Examples, logits: Tensor) -> Tensor:
        """(m,) by the weights that get exported."""
        return self._scores(self.pace * self.average, examples, logits).cpu()

    def feature(self, name: str, examples: Examples, logits: Tensor) -> Tensor:
        """(m,) one of the inputs, as it was before standardising."""
        if name in EMBEDDING_INPUTS:
            return embedding_inputs(logits, examples.unseen)[name].cpu()
        first, place = self.first, self.first.keys.index(name)
        return (examples.inputs[:, place] * first.scale[place] + first.mean[place]).cpu()

    def export(self, name: str, final: bool) -> dict[str, Any]:
        """What a Reranker needs, for inputs as they come."""
        data, (first, second, last, *timed) = self.data[name], self._layers(self.pace * self.average)
        if timed:
            first[-1, 0] += timed[1][data.latest, 0]
            timed[0][-1] += timed[1][data.latest, 1]
        far = [_unstandardised(data, it) for it in timed[:1]]
        return {
            "structure": data.structure,
            "inputs": [*filter(None, data.names), *self.of_embedding],
            "layers": [_unstandardised(data, first), second, last, *far],
            "own_feature": data.own_feature,
            "horizon": data.horizon,
            "calibration": self.calibrations.get(name),
            "repeats": self._repeats(data) if final else None,
        }

    def _scores(self, weights: Tensor, examples: Examples, logits: Tensor | None) -> Tensor:
        inputs, layers = examples.inputs, self._layers(weights)
        if self.of_embedding and logits is not None:
            inputs = torch.column_stack([inputs, *embedding_inputs(logits, examples.unseen).values()])
        return mlp(layers[:4], inputs, layers[4].index_select(0, examples.window) if self.timed else None)

    def _repeats(self, data: PairData) -> Tensor | None:
        """The linear log odds that a known link is seen again; None if none ever was."""
        if data.repeats is None:
            return None
        slopes, levels = Outcomes.of([data.repeats], data.windows).line(data.repeats.inputs.cpu())
        line = torch.cat([pad(slopes, (0, len(self.of_embedding))), levels[data.latest, None]])
        return _unstandardised(data, line.to(data.mean))

    def _layers(self, weights: Tensor) -> list[Tensor]:
        first, *rest = self._parts(weights)
        return [first * self.used, *rest]

    def _parts(self, weights: Tensor) -> list[Tensor]:
        parts = weights.split([math.prod(shape) for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def _path_heuristic(self) -> Tensor:
        """A least-squares fit to the odds with which the examples were drawn, which follow short paths."""
        examples = self.first.examples
        inputs = pad(pad(examples.inputs, (0, len(self.of_embedding))), (0, 1), value=1.0).double()
        gram = (inputs.T @ inputs).cpu() + torch.eye(inputs.shape[1])
        return torch.linalg.solve(gram, (inputs.T @ -(examples.correction.double() + 1.5)).cpu())

    def _start_as_baselines(self, near: Tensor, far: Tensor, levels: Tensor) -> None:
        places = [self.first.keys.index(BASELINE + it) for it in (NEAR, FAR)]
        samples = [each.sample for each in self.data.values()]
        scores = torch.cat([each.inputs[:, places] for each in samples]).cpu()
        (near[places[0]], far[places[1]]), levels[:] = Outcomes.of(samples, self.first.windows).causes(scores)


def _unstandardised(data: PairData, layer: Tensor) -> Tensor:
    """With the standardising inside it, and without the rows of inputs that this graph lacks."""
    count, rows = len(data.names), layer.reshape(len(layer), -1).clone()
    used = [place for place, name in enumerate(data.names) if name]
    standardised = rows[:count].div_(data.scale[:, None])[used]
    rows[-1] -= data.mean[used] @ standardised
    return torch.cat([standardised, rows[count:]]).view(-1, *layer.shape[1:])
