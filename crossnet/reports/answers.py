"""Whether transfer helped, by how much and how surely, in a sentence for each graph."""

from dataclasses import dataclass

from crossnet.reports.comparison import METRICS, Comparison, sign
from crossnet.reports.statistics import Gain, on_common_splits
from crossnet.reports.tables import interval, signed
from crossnet.reports.variants import Variant

HEADLINES = {"helped": "Transfer helped", "hurt": "Transfer hurt", "unclear": "No clear effect"}


@dataclass(frozen=True)
class Answer:
    """Attributes: verdict, a key of HEADLINES; gain, as text, and empty if nothing could be paired."""

    graph: str
    verdict: str
    headline: str
    gain: str
    detail: str

    def __str__(self) -> str:
        return f"{self.graph}: {self.headline}{self.gain and f', {self.gain}'}. {self.detail}"


def answers(comparison: Comparison) -> list[Answer]:
    """For the model that validation prefers among those that transfer, in the fullest condition."""
    return [answer for scope in comparison.scopes if (answer := _answer(comparison, scope))]


def _answer(comparison: Comparison, scope: str) -> Answer | None:
    variants, metric = comparison.conditions[0], comparison.metric
    transferring = [each for each in variants if each.transfers]
    gains = {each: gain for each in transferring if (gain := comparison.gain(each, scope, metric))}
    best = comparison.pick(gains or transferring or variants, scope)
    if best is None:
        return None
    name, score = comparison.name(best), comparison.spread(best, scope, metric).mean
    caveats = _caveats(comparison, best, scope, score)
    if best not in gains or (control := comparison.control(best, scope)) is None:
        missing = "control has its settings and split" if best.transfers else "model that transfers was run"
        detail = f"{name} scores {score:.4f} {METRICS[metric]}. No {missing}."
        return Answer(scope, "unclear", "Nothing to compare", "", detail + caveats)
    gain = gains[best]
    ours, theirs = on_common_splits([comparison.values(each, scope, metric) for each in (best, control)])
    detail = f"{name} scores {ours:.4f} and {control.model} {theirs:.4f}. {_certainty(gain)}"
    amount = f"{signed(gain.mean)} {METRICS[metric]}"
    headline = HEADLINES[gain.verdict] if gain.pairs > 1 else "Too few runs to tell"
    return Answer(scope, gain.verdict, headline, amount, detail + caveats)


def _certainty(gain: Gain) -> str:
    if gain.pairs == 1:
        return "One pair gives no interval; run more seeds."
    pairs = "splits" if gain.unit == "split" else "seeds on one split"
    return f"The 95% interval of the gain is {interval(gain)}, over {gain.pairs} {pairs}."


def _caveats(comparison: Comparison, best: Variant, scope: str, score: float) -> str:
    metric, variants = comparison.metric, comparison.conditions[0]
    caveats = [f" With {key}={share}." for key, share in best.condition]
    if comparison.part == "valid":
        caveats.append(" These are validation figures.")
    if len(variants) > 2 and not comparison.ranked([best], scope):
        caveats.append(" Nothing was validated, so this is the first model, not the best.")
    shown = comparison.baselines(variants, scope, metric)
    baselines = {it.model: comparison.spread(it, scope, metric).mean for it in shown}
    top = max(baselines, key=lambda name: sign(metric) * baselines[name], default=None)
    if top and sign(metric) * (baselines[top] - score) > 0:
        caveats.append(f" The baseline {top} does better: {baselines[top]:.4f}.")
    return "".join(caveats)
