"""The verbs. Each imports only what it needs, so that `predict` starts fast."""

import signal
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from crossnet.errors import CrossnetError, Stopped
from crossnet.files import new_output_folder

if TYPE_CHECKING:
    import pandas as pd
    from dgl import DGLGraph
    from networkx import Graph
    from scipy.sparse import sparray, spmatrix

    from crossnet.answers.anchors import Anchors
    from crossnet.answers.questions import Nodes
    from crossnet.data.study import Study
    from crossnet.reports.backtest import Backtest
    from crossnet.reports.build import Report
    from crossnet.runs.run import Run
    from crossnet.theory.inspection import Inspection

    type OneGraph = str | Path | pd.DataFrame | sparray | spmatrix | Graph | DGLGraph
    type Data = Study | OneGraph | Mapping[str, OneGraph | Mapping[str, OneGraph]]

# Hydra's state and torch's random generator belong to the process, so threads take turns with them.
_TURN = threading.RLock()


def train(data: Data | None = None, *, out: str | Path | None = None, **settings: Any) -> Run:
    """Train, evaluate, and leave a run folder at `out` (by default a new one under outputs/).

    Args:
        data: a path, what `make_study` or `make_bipartite` gave, or graphs as `make_study` takes them.
            Without it, `dataset` decides.
        settings: as on the command line. A group takes a name, as in `model="m13"`; a section takes a
            dictionary, as in `trainer={"max_steps": 100}`; dotted keys work too.
    """
    config, study = _configure(data, settings)
    path = new_output_folder() if out is None else Path(out).expanduser()
    return _run_job(config, path, study, resume=False)


def resume(run: Run | str | Path, data: Data | None = None, **settings: Any) -> Run:
    """Finish a run that was interrupted, or train a finished one further with a larger `trainer.max_steps`.

    A finished model keeps answering until a new one is complete, and no worse on validation.

    Args:
        data: needed only if the run's data was held in memory, or its files have moved.
    """
    from crossnet.config.compose import with_settings
    from crossnet.runs.folder import RunFolder

    folder = RunFolder(_path(run))
    config = folder.latest_config()
    if isinstance(data, str | Path):
        data, settings = None, {"dataset.path": data, **settings}
    return _run_job(with_settings(config, settings), folder.path, _as_study(data), resume=True)


def backtest(
    data: Data | None = None,
    *,
    cuts: Iterable[Any] | str | float | None = None,
    periods: int | None = None,
    graphs: Sequence[str] | str | None = None,
    out: str | Path | None = None,
    **settings: Any,
) -> Backtest:
    """Train on the links before each cut, test on those of the next `split.horizon`, and pool the results.

    Args:
        data, settings: as `train` takes them.
        cuts: dates, or numbers if the links' times are.
        periods: in place of `cuts`, how many (3) consecutive periods to test, ending with the data.
        graphs: those to pool; by default the target, or all.
        out: the folder for the cuts' runs. Those that are finished there are not trained again.
    """
    from crossnet.jobs.backtest import run_backtest

    config, study = _configure(data, settings)
    with _TURN, _signals_as_usual():
        return run_backtest(config, study, cuts=cuts, periods=periods, graphs=graphs, out=out)


def inspect(data: Data | None = None, **settings: Any) -> Inspection:
    """What `train` would read and how it would be split, for the same arguments."""
    from crossnet.jobs.verbs import inspect_config

    return inspect_config(*_configure(data, settings))


def align(
    data: Data | None = None,
    graphs: Sequence[str] | None = None,
    *,
    run: Run | str | Path | None = None,
    by: Literal["transduction", "vectors", "inferred"] = "transduction",
    nodes: Nodes | None = None,
    top: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Anchors:
    """Likely missing anchors, of a `run` (see `Run.align`) or of data as `train` takes it."""
    from crossnet.runs.run import Run

    if isinstance(data, Run):
        data, run = None, data
    question: dict[str, Any] = {"by": by, "nodes": nodes, "top": top, "out": out, "overwrite": overwrite}
    if run is not None:
        if data is not None or settings:
            raise CrossnetError(f"{next(iter(settings), 'data')}: give a run or data, not both")
        return load(run).align(graphs, **question)
    from crossnet.jobs.verbs import align_config

    return align_config(*_configure(data, settings), graphs=graphs, **question)


def load(run: Run | str | Path) -> Run:
    """Open a finished run's folder."""
    from crossnet.runs.run import Run

    return run if isinstance(run, Run) else Run(run)


def predict(run: Run | str | Path, graph: str | None = None, **question: Any) -> pd.DataFrame:
    """See `Run.predict`."""
    return load(run).predict(graph, **question)


def embed(run: Run | str | Path, graph: str | None = None, **question: Any) -> pd.DataFrame:
    """See `Run.embed`."""
    return load(run).embed(graph, **question)


def evaluate(run: Run | str | Path, graph: str | None = None, **question: Any) -> dict[str, float]:
    """See `Run.evaluate`."""
    return load(run).evaluate(graph, **question)


def report(
    runs: Run | str | Path | Sequence[Run | str | Path],
    *,
    metric: str | None = None,
    graphs: Sequence[str] | str | None = None,
    out: str | Path | None = None,
) -> Report:
    """Compare the runs in and below the folders. report.html and report/ go to `out`, or to the first.

    Args:
        graphs: those to pool where runs make up a back-test.
    """
    from crossnet.reports.build import write_report

    each = runs if isinstance(runs, Sequence) and not isinstance(runs, str) else [runs]
    place = None if out is None else Path(out).expanduser()
    return write_report(
        list(map(_path, each)), metric, place, [graphs] if isinstance(graphs, str) else graphs or ()
    )


def _path(place: Run | str | Path) -> Path:
    return Path(place if isinstance(place, str | Path) else place.path).expanduser()


def _run_job(config: dict[str, Any], path: Path, study: Study | None, resume: bool) -> Run:
    from crossnet.jobs.job import run_job

    with _TURN, _signals_as_usual():
        if not run_job(config, path, study, resume=resume):
            raise SystemExit(0)  # under torchrun, only the first process has a run to go on with
    return load(path)


def _configure(data: Data | None, settings: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """The config, and the study if the data is in memory."""
    from crossnet.config.compose import compose
    from crossnet.config.keys import IN_MEMORY, flatten

    if isinstance(data, str | Path):
        rest = dict(settings)
        options = dict(flatten({"dataset": rest.pop("dataset", None) or "graphs"}))
        settings = {"dataset": "graphs", "dataset.path": data, **options, **rest}
    if isinstance(data, str | Path | None):
        with _TURN:
            return compose(settings), None

    if keys := [key for key in settings if key.partition(".")[0] == "dataset"]:
        raise CrossnetError(
            f"{keys[0]} does not apply to data in memory; "
            "pass such options to crossnet.make_study or crossnet.make_bipartite"
        )
    study = _as_study(data)
    settings = {"dataset": study.kind, **settings}  # only for the kind and the preset that it picks
    with _TURN:
        return compose(settings) | {"dataset": {"name": IN_MEMORY}}, study


def _as_study(data: Data | None) -> Any:
    from crossnet.data.study import Study
    from crossnet.readers.graphs.objects import make_study

    return data if data is None or isinstance(data, Study) else make_study(data)


@contextmanager
def _signals_as_usual() -> Iterator[None]:
    """Once the run is saved, a signal does to the calling program what it would have done without us."""
    try:
        yield
    except Stopped as stop:
        signal.raise_signal(stop.signal)
        raise
