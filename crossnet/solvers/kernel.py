"""κ(G ∘ H): the spectral product of the sides' graphs, and the transduction over it.

A product takes two arrays of eigenvalues that broadcast, and is folded over any further sides. A κ takes the
product's eigenvalues and a scale, which widens its reach.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import reduce

import torch
from torch import Tensor

from crossnet.errors import CrossnetError
from crossnet.scoring.terms import Field, Spikes, Term, Tucker, flat
from crossnet.solvers.spectrum import Spectrum

Product = Callable[[Tensor, Tensor], Tensor]
Kappa = Callable[[Tensor, float], Tensor]
FLOOR = 1e-6


def walk(z: Tensor, scale: float) -> Tensor:
    """zᵏ, for k = scale steps."""
    return (z / z.abs().max().clamp(min=1e-30)) ** max(1, round(scale))


def von_neumann(z: Tensor, scale: float) -> Tensor:
    """1 / (ε − z), with ε above the largest eigenvalue by 1 / scale², so that it is positive."""
    return 1 / (z.max() - z + scale**-2)


def diffusion(z: Tensor, scale: float) -> Tensor:
    """exp(scale · z), divided by its largest value so that it cannot overflow."""
    return ((z - z.max()) * scale).clamp_(min=-30).exp_()


def sigmoid(z: Tensor, scale: float) -> Tensor:
    return (z * scale).sigmoid_()


PRODUCTS: dict[str, Product] = {"cartesian": torch.add, "tensor": torch.mul}
KAPPAS: dict[str, Kappa] = {each.__name__: each for each in (diffusion, von_neumann, walk, sigmoid)}


def spectral_weights(
    spectra: Sequence[Spectrum], product: Product, kappa: Kappa, scale: float, reach: Sequence[float]
) -> Tensor:
    """K, with an axis for the levels of each side: κ(aᵢ ∘ bⱼ), made positive and scaled to a mean of 1.

    Args:
        reach: for each side a share w, which makes its graph (1 − w) I + w G.
    """
    values, counts = zip(*(spectrum.levels() for spectrum in spectra), strict=True)
    shape = [len(each) for each in values]
    reached = [1 - share + share * each for share, each in zip(reach, values, strict=True)]
    axes = torch.meshgrid(reached, indexing="ij")
    try:
        weights = torch.as_tensor(kappa(reduce(product, axes), scale)).to(values[0])
    except TypeError as error:
        raise CrossnetError(
            "method.product takes two tensors, and method.kappa a tensor and a scale; "
            + str(error).partition("\n")[0]
        ) from error
    if list(weights.shape) != shape:
        raise CrossnetError(
            "method.product and method.kappa must give one number for each one they are given"
        )
    largest = weights.max()
    if not (largest > 0 and largest.isfinite()):
        raise CrossnetError(
            f"method.kappa: at scale {scale:g} it is infinite or NaN on the spectrum, or nowhere positive"
        )
    weights = weights.clamp(min=FLOOR * float(largest))
    mean = reduce(lambda rest, count: rest @ (count / count.sum()), reversed(counts), weights)
    return weights.div_(mean)


class Transformed:
    """A sparse table in the eigenvectors of the product graph, where a kernel only multiplies.

    A side with a truncated spectrum splits each term in two: all directions at the weight of eigenvalue 0,
    and the known directions at the difference.
    """

    def __init__(self, spectra: Sequence[Spectrum], cells: Tensor, values: Tensor) -> None:
        """Args: cells (k, m), in order; values (m,)."""
        self.spectra, shape = spectra, tuple(spectrum.size for spectrum in spectra)
        options = [[each.vectors] * bool(each.rank) + [None] * (not each.complete) for each in spectra]
        self.terms: list[Tucker | Spikes] = [
            Spikes(shape, flat(cells, shape), values)
            if all(basis is None for basis in bases)
            else Tucker.projection(shape, cells, values, bases)
            for bases in itertools.product(*options)
        ]

    def weighted(self, weights: Tensor) -> Field:
        """U (K ⊙ UᵀYV) Vᵀ"""
        terms: list[Term] = []
        for term in self.terms:
            if isinstance(term, Spikes):
                terms.append(Spikes(term.shape, term.keys, term.values * weights.flatten()[-1]))
                continue
            part = weights
            for axis, (spectrum, basis) in enumerate(zip(self.spectra, term.bases, strict=True)):
                if not spectrum.complete:
                    known, rest = part.split([spectrum.rank, 1], axis)
                    part = rest if basis is None else known - rest
            terms.append(Tucker(term.core * part, term.bases))
        return Field(terms)
