"""What the graphs' models have in common."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

from annotated_types import Ge

from crossnet.alignment.aligners import AS_GIVEN, AnchorUse, ByRareNeighbours, ByTransduction
from crossnet.alignment.entities import Entities
from crossnet.bounds import Count, Positive
from crossnet.data.core import Core
from crossnet.errors import CrossnetError, unknown
from crossnet.models.encoders import Encoder
from crossnet.models.gates import Gates
from crossnet.models.inputs import Inputs


class Sharing:
    """Shares nothing. A subclass gives inputs a projection Q and ties layers, or matches nodes."""

    def match(self, core: Core, use: AnchorUse = AS_GIVEN) -> Entities | None:
        """Which nodes and relations of different graphs have one vector."""
        return None

    def gates(self, graphs: Mapping[str, Any], entities: Entities, width: int) -> Gates | None:
        """What passes messages between matched nodes."""
        return None

    def project(self, inputs: dict[str, Inputs]) -> None:
        """Bring the inputs to one width, where a first layer is to be shared."""

    def tie(self, encoders: dict[str, Encoder]) -> None:
        """Make layers of different encoders one and the same module."""

    def build(self, inputs: dict[str, Inputs], make: Callable[[str, int], Encoder]) -> dict[str, Encoder]:
        """An encoder for each graph, from `make(graph, input_width)`."""
        self.project(inputs)
        encoders = {name: make(name, each.width) for name, each in inputs.items()}
        self.tie(encoders)
        return encoders


class Anchors(Sharing):
    """Aligned nodes have one row of the learned table, and matching relations one vector."""

    def __init__(
        self,
        check: bool = True,
        rounds: Annotated[int, Ge(0)] | None = None,
        margin: Positive = 0.2,
        gates: bool = False,
    ) -> None:
        self.check, self.rounds, self.margin, self.gated = check, rounds, margin, gates

    def match(self, core: Core, use: AnchorUse = AS_GIVEN) -> Entities:
        graphs = [each.graph for each in core.graphs.values()]
        if graphs[0].relations is not None:
            return ByRareNeighbours(5 if self.rounds is None else self.rounds, self.margin)(core, use)
        usual = 3 if sum(graph.size for graph in graphs) > 400_000 else 15
        return ByTransduction(usual if self.rounds is None else self.rounds, self.margin)(core, use)

    def gates(self, graphs: Mapping[str, Any], entities: Entities, width: int) -> Gates | None:
        plain = next(iter(graphs.values())).kind == "graphs"
        return (
            Gates(graphs, entities, width)
            if self.gated and plain and any(entities.partners.values())
            else None
        )


class LaterLayers(Sharing):
    """W₂, and every layer after it."""

    def tie(self, encoders: dict[str, Encoder]) -> None:
        if any(len(encoder.layers) == 1 for encoder in encoders.values()):
            raise CrossnetError("sharing=w2 needs a second layer to share; set encoder.depth to 2 or more")
        _tie(encoders.values(), first_layer=1)


class AllLayers(Sharing):
    """Every layer, after a projection Qᵢ of each graph's inputs to at most `width` columns."""

    def __init__(self, project: bool = True, width: Count = 64) -> None:
        self.projects, self.width = project, width

    def project(self, inputs: dict[str, Inputs]) -> None:
        widths = [each.width for each in inputs.values()]
        if self.projects:
            for each in inputs.values():
                each.project(min(self.width, *widths))
        elif len(set(widths)) > 1:
            counts = ", ".join(f"{name} has {each.feature_count}" for name, each in inputs.items())
            raise CrossnetError(f"sharing.project=false needs the same features in every graph, but {counts}")

    def tie(self, encoders: dict[str, Encoder]) -> None:
        _tie(encoders.values(), first_layer=0)


class OneWay(Sharing):
    """Every layer, after projecting the inputs of the `mapped` graphs into the space of graph `onto`.

    Graphs on neither side share nothing. Without names, `onto` is at position `default` among the graphs
    that are not mapped, and all others are mapped.
    """

    def __init__(self, mapped: Sequence[str] | str | None, onto: str | None, default: int) -> None:
        self.mapped = [mapped] if isinstance(mapped, str) else list(mapped or [])
        self.onto, self.default = onto, default

    def project(self, inputs: dict[str, Inputs]) -> None:
        onto, *mapped = self._sides(list(inputs))
        for name in mapped:
            inputs[name].project(inputs[onto].width)

    def tie(self, encoders: dict[str, Encoder]) -> None:
        _tie([encoders[name] for name in self._sides(list(encoders))], first_layer=0)

    def _sides(self, graphs: list[str]) -> list[str]:
        for name in (*self.mapped, self.onto):
            if name is not None and name not in graphs:
                raise unknown("sharing.a or sharing.b", name, graphs)
        free = [name for name in graphs if name not in self.mapped and self.onto in (None, name)]
        if not free or len(graphs) < 2:
            raise CrossnetError(
                "sharing=a_to_b and sharing=b_to_a need different graphs as sharing.a and sharing.b"
            )
        onto = free[self.default]
        return [onto, *(name for name in graphs if name != onto and name in (self.mapped or graphs))]


def a_to_b(a: Sequence[str] | str | None = None, b: str | None = None) -> OneWay:
    return OneWay(mapped=a, onto=b, default=-1)


def b_to_a(a: str | None = None, b: Sequence[str] | str | None = None) -> OneWay:
    return OneWay(mapped=b, onto=a, default=0)


def _tie(encoders: Iterable[Encoder], first_layer: int) -> None:
    owner, *others = encoders
    if not owner.layers:
        raise CrossnetError("encoder=lookup has no layers to share; set sharing=anchors or sharing=none")
    for encoder in others:
        for index in range(first_layer, len(owner.layers)):
            ours, theirs = (
                [weight.shape for weight in each.layers[index].parameters()] for each in (owner, encoder)
            )
            if ours != theirs:
                raise CrossnetError(
                    "graphs with unequal encoder.widths cannot share layers; set sharing=none"
                )
            encoder.layers[index] = owner.layers[index]
