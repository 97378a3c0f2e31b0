"""The command line: a thin layer on the Python API."""

import gc
import inspect
import io
import os
import re
import signal
import sys
from annotationlib import Format
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from crossnet import api
from crossnet.config.keys import GROUPS, choices
from crossnet.config.label import model_label
from crossnet.config.words import (
    as_list,
    as_text,
    as_value,
    hydra_words,
    implies_sweep,
    split_words,
    with_search_path,
)
from crossnet.console import frame_table, say, shell_word
from crossnet.errors import CrossnetError, Stopped, unknown
from crossnet.memory import keep_freed_memory

HELP = """\
Predict missing links in a sparse graph by borrowing from related graphs.

  crossnet [train] [SETTINGS]       train and evaluate; with no settings, the demo
  crossnet -m model=m5,m13 seed=0,1 a sweep: one run for each combination
  crossnet experiment=NAME          a ready-made sweep; quick=true tries it on generated data
  crossnet backtest [SETTINGS] [cuts=[2015,2018] | periods=3] [split.horizon=3] [graphs=[a,b]] [out=DIR]
                                    train before each cut, test on the links after it, and pool
  crossnet inspect [SETTINGS]       show what was read, and whether transfer is likely
  crossnet report runs=SWEEP_DIR    write SWEEP_DIR/report.html [metric=mrr] [graphs=[a,b]] [out=DIR]
  crossnet resume run=RUN           finish a run that was interrupted
  crossnet predict run=RUN [graph=NAME] [out=FILE] and one of
      [node=NAME | nodes=LIST] [top=10] [candidates=LIST] [exclude=LIST] [why=true] [repeats=true]
      pairs=FILE [columns.source=HEADING columns.target=HEADING] [header=false]
      two of head=NAME relation=NAME tail=NAME, or queries=FILE, on a knowledge graph
      on bipartite data, graph= is the nodes' side; queries=FILE names all sides but one
  crossnet align run=RUN|SETTINGS [graphs=[a,b]] [top=3] [nodes=LIST] [by=vectors|inferred] [out=FILE]
  crossnet embed run=RUN [graph=NAME] [nodes=LIST] [out=FILE]
  crossnet evaluate run=RUN [graph=NAME] [pairs=FILE] [filter=train_valid] [protocol=paper]
  crossnet workspace entity=TEAM [project=NAME] [kind=graphs|triples|bipartite]   a view in W&B

A LIST is [a,b,"c, d"] or a file. out= takes .csv, .tsv or .parquet.
It replaces a file that is not an earlier answer only with overwrite=true.

Choices
{choices}

Common settings (crossnet --cfg job shows all)
  dataset=graphs dataset.path=DIR   your own tables; also dataset=triples, dataset=bipartite
  target=GRAPH                      the graph that matters
  refit=false                       skip the last fit, to every known link
  seed=0  trainer.max_steps=200  trainer.accelerator=cpu  hydra.run.dir=DIR"""


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console that lacks a letter still gets its answer
        sys.stdout.reconfigure(errors="backslashreplace")
    # With small pages, half of a step on a large graph goes on the system handing out memory to torch.
    if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    keep_freed_memory()
    # Searching torch's objects for cycles, at import and at exit, is a large part of a prediction's time.
    if sys.argv[1:2] in (["predict"], ["embed"]):
        gc.disable()
    status = run(sys.argv[1:])
    if "triton" not in sys.modules:  # which would list its frozen objects as leaks
        gc.freeze()
    sys.exit(status)


def run(words: list[str]) -> int:
    """Carry out a command, and return its exit status."""
    try:
        if {"-h", "--help"} & set(words) or words == ["help"]:
            groups = [f"  {group + '=':13}{' '.join(choices(group))}" for group in (*GROUPS, "experiment")]
            print(HELP.format(choices="\n".join(groups)))
            return 0
        if words == ["--version"]:
            from importlib.metadata import version

            print(f"crossnet {version('crossnet')}")
            return 0
        named = bool(words) and "=" not in words[0] and not words[0].startswith(("-", "~"))
        verb, words = (words[0], words[1:]) if named else ("train", words)
        if verb not in VERBS:
            raise unknown("command", verb, VERBS)
        VERBS[verb](words)
        sys.stdout.flush()
    except CrossnetError as error:
        say(f"crossnet: {error}")
        return 1
    except (MemoryError, RuntimeError) as error:
        # torch reports a failed allocation as a RuntimeError, in one wording for each kind of device.
        if isinstance(error, RuntimeError) and not re.search("allocate memory|out of memory", str(error)):
            raise
        say("crossnet: out of memory; docs/scale.md says what each size needs")
        return 1
    except (Stopped, KeyboardInterrupt) as stop:
        return 128 + getattr(stop, "signal", signal.SIGINT)
    except BrokenPipeError:  # as in `crossnet predict … | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def _train(words: list[str]) -> None:
    from crossnet.launch import launch

    launch(words)


def _resume(words: list[str]) -> None:
    from crossnet.reports.summary import run_report

    settings = split_words(words)
    path = _run_path(settings)
    if "data" in settings:
        raise CrossnetError("data: to say where the input files are now, set dataset.path")
    print(run_report(api.resume(path, **{key: as_value(key, value) for key, value in settings.items()})))


def _backtest(words: list[str]) -> None:
    if {"-m", "--multirun"} & set(words) or implies_sweep(words):
        raise CrossnetError(
            "backtest takes one model; to compare several, sweep and report: "
            "crossnet -m model=a,b split.test_from=CUT,CUT split.horizon=H"
        )
    words = [re.sub(r"^hydra\.run\.dir=", "out=", word) for word in words]
    own = [word for word in words if word.startswith(("cuts=", "periods=", "graphs=", "out="))]
    config = _compose([word for word in words if word not in own])
    from crossnet.jobs.backtest import run_backtest

    result = run_backtest(config, **_arguments("backtest", run_backtest, split_words(own)))
    folder = shell_word(str(result.path))
    print(f"{result}\n\nBack-test folder: {folder}\nNext: crossnet report runs={folder}")


def _inspect(words: list[str]) -> None:
    config = _compose(words)  # a typo is refused before the slow imports
    from crossnet.jobs.verbs import inspect_config

    print(inspect_config(config))


def _compose(words: list[str]) -> dict[str, Any]:
    from crossnet.config.compose import compose_overrides

    return compose_overrides(hydra_words(with_search_path(words), sweep=False))


def _report(words: list[str]) -> None:
    question = _arguments("report", api.report, split_words(words))
    if not question.get("runs"):
        raise CrossnetError("runs=… is missing: give the folder of a sweep")
    print(api.report(**question))


def _answer(verb: str) -> Callable[[list[str]], None]:
    def answer(words: list[str]) -> None:
        run, question = _question(verb, words)
        _show(frame := getattr(run, verb)(**question), question)
        if verb == "predict" and "probability" in frame and (meaning := run.meaning(question.get("graph"))):
            say(f"probability: {meaning}")

    return answer


def _show(frame: Any, question: dict[str, Any]) -> None:
    if "out" in question:
        say(f"Wrote {len(frame):,} rows to {question['out']}")
    else:
        print(frame_table(frame, number_format=""))


def _align(words: list[str]) -> None:
    if any(word.startswith("run=") for word in words):
        run, question = _question("align", words)
        anchors = run.align(**question)
    else:
        keys = ("graphs=", "by=", "nodes=", "top=", "out=", "overwrite=")
        own = [word for word in words if word.startswith(keys)]
        config = _compose([word for word in words if word not in own])
        from crossnet.jobs.verbs import align_config

        question = _arguments("align", align_config, split_words(own))
        anchors = align_config(config, **question)
    _show(anchors.table, question)
    if anchors.metrics:
        counts = "With {known:,} anchors known and {held_out:,} held out: ".format_map(anchors.metrics)
        say(counts + "Hits@1 {hits@1:.4f}, Hits@10 {hits@10:.4f}, MRR {mrr:.4f}".format_map(anchors.metrics))
    elif question.get("by") != "inferred":
        say("No anchors were held out; see split.keep_anchors")


def _evaluate(words: list[str]) -> None:
    from crossnet.reports.summary import results_table

    run, question = _question("evaluate", words)
    print(results_table(run.evaluate(**question), model_label(run.config)))


def _workspace(words: list[str]) -> None:
    from crossnet.jobs.workspace import save_workspace

    print(save_workspace(**_arguments("workspace", save_workspace, split_words(words))))


def _question(verb: str, words: list[str]) -> tuple[Any, dict[str, Any]]:
    """The run that the words name, and the rest of them as arguments of its method `verb`."""
    settings = split_words(words)
    run = api.load(_run_path(settings))
    return run, _arguments(verb, getattr(run, verb), settings)


def _arguments(verb: str, function: Callable[..., Any], settings: dict[str, str]) -> dict[str, Any]:
    allowed = inspect.signature(function, annotation_format=Format.STRING).parameters
    question: dict[str, Any] = {}
    for key, value in settings.items():
        name, _, role = key.partition(".")
        if name not in allowed or bool(role) != (name == "columns"):
            keys = [each for each in allowed if each != "columns"]
            if "columns" in allowed:
                keys += ["columns.source", "columns.target"]
            raise unknown(verb, key, keys)
        if role:
            question.setdefault(name, {})[role] = False if value.lower() == "false" else as_text(value)
        else:
            question[name] = _argument(name, value)
    return question


def _argument(name: str, text: str) -> Any:
    if name in ("nodes", "candidates", "exclude", "graphs", "runs", "cuts"):
        return as_list(text)
    if name not in ("top", "periods", "header", "why", "repeats", "overwrite"):
        return as_text(text)
    value = as_value(name, text)
    if name not in ("top", "periods") and not isinstance(value, bool):
        raise CrossnetError(f"{name}: expected true or false, got {text!r}")
    return value


def _run_path(settings: dict[str, str]) -> str:
    if "run" not in settings:
        raise CrossnetError("run=… is missing: give the folder that training printed")
    return as_text(settings.pop("run"))


def _stop(number: int, frame: object) -> NoReturn:
    raise Stopped(number)


VERBS: dict[str, Callable[[list[str]], None]] = {
    "train": _train,
    "backtest": _backtest,
    "workspace": _workspace,
    "resume": _resume,
    "inspect": _inspect,
    "report": _report,
    "predict": _answer("predict"),
    "embed": _answer("embed"),
    "evaluate": _evaluate,
    "align": _align,
}
