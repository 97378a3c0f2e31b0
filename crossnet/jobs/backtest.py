"""A back-test: a run for each cut of the data, and their results pooled."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crossnet.bounds import Count
from crossnet.config.binding import checked
from crossnet.config.compose import with_settings
from crossnet.console import say, shell_word
from crossnet.data.cuts import PERIODS, choose_cuts
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import Study
from crossnet.errors import CrossnetError, Stopped
from crossnet.files import atomic_write, new_output_folder
from crossnet.jobs.job import environment_restored, run_job
from crossnet.jobs.source import read_study
from crossnet.jobs.tracking import track
from crossnet.reports.backtest import FILE, Backtest
from crossnet.reports.periods import periods as gathered
from crossnet.reports.records import read_runs
from crossnet.runs.folder import RunFolder


def run_backtest(
    config: dict[str, Any],
    study: Study | None = None,
    *,
    cuts: Any = None,
    periods: int | None = None,
    graphs: Sequence[str] | str | None = None,
    out: str | Path | None = None,
) -> Backtest:
    """See `crossnet.backtest`."""
    if cuts is not None and periods is not None:
        raise CrossnetError("give cuts or periods, not both")
    count = PERIODS if periods is None else checked(periods, Count, "periods")
    cuts, graphs = _listed("cuts", cuts), _listed("graphs", graphs) or []
    path = new_output_folder("backtest_") if out is None else Path(out).expanduser()
    if (path / "run.json").exists():
        raise CrossnetError(f"out: {path} is a run; a back-test needs a folder for several")
    study = study or read_study(config)
    if graphs and study.kind == "bipartite":
        raise CrossnetError("graphs does not apply to bipartite data, which has one table of links")
    graphs = [study.graph(str(name), "graphs").name for name in graphs]
    chosen = choose_cuts(study, SplitSettings.of(config), cuts, count)

    runs = {cut: path / f"from_{re.sub(r'[^\w.+-]', '-', cut)}" for cut in chosen.dates}
    common = {"split.horizon": chosen.horizon, "refit": False}
    config = with_settings(config, common | {"wandb.group": _group(config, path, runs.values())})
    for old in map(RunFolder, runs.values()):
        if old.begun and (earlier := old.config()["split"]["horizon"]) != chosen.horizon:
            raise CrossnetError(f"{old.path} has split.horizon={earlier}; give that, or another out")
    for number, (cut, folder) in enumerate(runs.items(), 1):
        say(f"Cut {number} of {len(runs)}: {cut}")
        try:
            own = with_settings(config, {"split.test_from": cut})
            wrote = run_job(own, folder, study, resume=RunFolder(folder).finished)
        except CrossnetError as error:
            raise CrossnetError(
                f"cut {cut}: {error}".replace("split.valid_from", "cut").replace("split.test_from", "cut")
            ) from error
        except Stopped, KeyboardInterrupt:
            say(f"To finish the back-test, repeat its command with out={shell_word(str(path))}")
            raise
    if not wrote:
        raise SystemExit(0)  # under torchrun, the first process pools
    (together,) = gathered(read_runs(list(runs.values()))[0])
    if untested := [name for name in graphs if name not in together.graphs]:
        raise CrossnetError(f"graphs: no run tested a link of {untested[0]}")
    result = replace(together.pooled(graphs), path=path)
    _record(result, config, path)
    return result


def _listed(key: str, value: Any) -> list[Any] | None:
    """Text is split at its commas, as it is typed on the command line."""
    if value is None:
        return None
    items = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    if not (items := list(items)):
        raise CrossnetError(f"{key}: the list is empty")
    return items


def _group(config: dict[str, Any], path: Path, runs: Iterable[Path]) -> str:
    """In W&B. A folder that was renamed keeps its group, so that its runs stay together."""
    earlier = (folder.config()["wandb"]["group"] for folder in map(RunFolder, runs) if folder.begun)
    return config["wandb"]["group"] or next(earlier, None) or path.resolve().name


@environment_restored()
def _record(result: Backtest, config: dict[str, Any], path: Path) -> None:
    """A command that is repeated to no effect adds no run to W&B."""
    file, content = path / FILE, result.json()
    if file.is_file() and file.read_bytes() == content:
        return
    with atomic_write(file) as target:
        target.write(content)
    about = {"cuts": result.cuts, "graphs": result.graphs}
    with track(config | about, path, varied={"cuts": f"[{','.join(result.cuts)}]"}) as tracker:
        tracker.summarise(result.metrics | result.calibration.get(result.models[0], {}))
