"""Turning scores into log odds, by fitting a few weights that need no Trainer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from crossnet.models.tensors import Examples
from crossnet.scoring.reranker import hinges

MOST_STEPS = 50
WINDOW_PULL, GRAPH_PULL = 2.0, 0.5  # of a window's level towards its graph's, and of that towards all
REPEAT_PULL, SLOPE_PULL = 30.0, 10.0
STEEPNESS = 0.2  # of a curve, for each unit of a window's second level
STEADY_LINKS = 100  # with more, the level of a window is no surer, as links come in bursts
KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99, 0.998)  # a curve bends at these quantiles of the links' scores


@dataclass(frozen=True, eq=False)
class Outcomes:
    """(m,) each: the examples of the graphs that share a ranker, without their features.

    Each fit gives each of the `windows` a level of its own, since links get rarer as a graph grows.
    """

    is_link: Tensor
    correction: Tensor
    window: Tensor
    graph: Tensor
    windows: int

    @staticmethod
    def of(parts: Sequence[Examples], windows: int) -> Outcomes:
        columns = [
            (it.is_link, it.correction, it.window, torch.full_like(it.window, number))
            for number, it in enumerate(parts)
        ]
        is_link, correction, window, graph = (torch.cat(each).cpu() for each in zip(*columns, strict=True))
        return Outcomes(is_link, correction, window, graph, windows)

    def causes(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """(k,) slopes and (windows, k) levels, for (m, k) `scores` whose odds add up."""

        def log_odds(weights: Tensor, levels: Tensor) -> Tensor:
            return (scores * weights.exp() + levels).logsumexp(1)

        weights, levels = self._fit(
            log_odds, torch.full((scores.shape[1],), 0.5), 1.0, [self._rate] * scores.shape[1]
        )
        return weights.exp(), levels

    def curves(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A rising curve of (m,) `scores` for each window: (k,) knots, (windows, k + 1) slopes, levels."""
        linked = scores[self.is_link > 0]
        knots = linked.quantile(torch.tensor(KNOTS)) if len(linked) else scores[:1]
        pieces = hinges(scores, knots)

        def log_odds(weights: Tensor, levels: Tensor) -> Tensor:
            return pieces @ weights.exp() * (levels[:, 1] * STEEPNESS).exp() + levels[:, 0]

        weights, levels = self._fit(log_odds, torch.zeros(len(knots) + 1), SLOPE_PULL, [float(knots[0]), 0])
        return knots, (weights + levels[:, 1:] * STEEPNESS).exp(), levels[:, 0]

    def line(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """(f,) slopes and (windows,) levels, for (m, f) standardised `inputs`."""
        mean = inputs.mean(0)
        centred = inputs - mean
        slopes, levels = self._fit(
            lambda weights, levels: centred @ weights + levels[:, 0], 0 * mean, REPEAT_PULL, [self._rate]
        )
        return slopes, levels[:, 0] - mean @ slopes

    def drift(self, scores: Tensor, ages: list[float]) -> float:
        """By how much the log odds of a link have risen in each horizon, beyond the (m,) `scores`.

        A trend counts only as far as it stands out from the windows' scatter around it.
        """
        levels = self._fit(lambda _, levels: scores + levels[:, 0], torch.zeros(0), 0.0, [0.0])[1][:, 0]
        weights = torch.bincount(self.window, self.is_link, self.windows).clamp(max=STEADY_LINKS)
        if (count := int((weights > 0).sum()) - len(self._owners.unique())) < 2:
            return 0.0
        table, same = torch.stack([-torch.tensor(ages), levels]), self._owners[:, None] == self._owners
        times, levels = table - table @ (same * weights[:, None]) / (weights @ same.float()).clamp(min=1e-9)
        spread = weights @ times.square()
        trend = weights @ (times * levels) / spread
        # Windows overlap by half, so there is half as much evidence as there seems to be.
        variance = 2 * weights @ (levels - trend * times).square() / (count - 1) / spread
        return float((trend**3 / (trend**2 + variance)).nan_to_num())

    @property
    def _owners(self) -> Tensor:
        """(windows,) the graph of each."""
        return torch.zeros(self.windows, dtype=torch.long).index_put_((self.window,), self.graph)

    @property
    def _rate(self) -> float:
        """Roughly, the log odds of a typical example."""
        return -float(self.correction.median()) - 2

    def _fit(
        self,
        log_odds: Callable[[Tensor, Tensor], Tensor],
        centre: Tensor,
        pull: float,
        usual: list[float],
    ) -> tuple[Tensor, Tensor]:
        """The weights and levels that minimise the log loss, plus Σ pull · (weight − centre)² / 2.

        Args:
            usual: where each of a window's levels starts.
        """
        graphs, count, causes = int(self.graph.max()) + 1, len(centre), len(usual)
        owner = self._owners
        pulls = torch.tensor([0.01, *[WINDOW_PULL] * self.windows, *[GRAPH_PULL] * graphs])
        pulls = torch.cat([torch.full((count,), pull), pulls.repeat_interleave(causes)])
        start = torch.cat([centre, torch.zeros(len(pulls) - count)])
        start[count : count + causes] = torch.tensor(usual)
        # In these units, the loss is about as curved in each direction.
        unit, moved = (
            (pulls + self.is_link.sum() / 10 + 1) ** -0.5,
            torch.zeros_like(start, requires_grad=True),
        )
        optimizer = torch.optim.LBFGS(
            [moved], max_iter=MOST_STEPS, tolerance_change=0.003, line_search_fn="strong_wolfe"
        )

        def parts() -> tuple[Tensor, Tensor]:
            weights, rest = (start + unit * moved).split([count, len(start) - count])
            common, windows, of_graphs = rest.view(-1, causes).split([1, self.windows, graphs])
            return weights, common + windows + of_graphs[owner]

        def loss() -> Tensor:
            optimizer.zero_grad()
            weights, levels = parts()
            scores = log_odds(weights, levels.index_select(0, self.window)) + self.correction
            errors = binary_cross_entropy_with_logits(scores, self.is_link, reduction="none")
            total = errors.sum(dtype=torch.float64) + (pulls * (unit * moved).square()).sum() / 2
            total.backward()
            return total

        optimizer.step(loss)
        with torch.no_grad():
            return parts()
