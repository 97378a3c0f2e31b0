"""A finished run's test questions and their ranks, worked out once and then kept in its folder."""

import hashlib
from contextlib import suppress

import pandas as pd

from crossnet.errors import CrossnetError
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.metrics import CONTROL
from crossnet.evaluation.questions import ranked_questions
from crossnet.evaluation.results import evaluators
from crossnet.files import atomic_write
from crossnet.runs.folder import RunFolder
from crossnet.runs.store import Store
from crossnet.scoring.baselines import baselines_of

MODEL = "model"  # as a method, beside the CONTROL and the baselines


def stored_ranks(folder: RunFolder, baselines: bool) -> pd.DataFrame:
    """`ranked_questions` of each `graph`: for the baselines, or else for the MODEL and any CONTROL."""
    file = folder.path / ("baseline_ranks.parquet" if baselines else "ranks.parquet")
    # Training the run further changes its metrics, and so retires the file.
    state = hashlib.sha256(folder.file("metrics.json").read_bytes()).hexdigest()
    with suppress(OSError, ValueError):
        if (ranks := pd.read_parquet(file)).attrs.get("state") == state:
            return ranks
    ranks = _ranks(folder, baselines)
    ranks.attrs["state"] = state
    with suppress(CrossnetError), atomic_write(file) as target:  # a report may read another's runs
        ranks.to_parquet(target)
    return ranks


def _ranks(folder: RunFolder, baselines: bool) -> pd.DataFrame:
    manifest, store, frames = folder.manifest(), Store(folder), []
    split, stages = store.splits()[-1].with_borrowed_links(), manifest["stages"]
    for name, evaluator in evaluators(split, "test", EvaluationSettings.of(folder.config())).items():
        if f"test/{name}/links" not in folder.metrics():  # it was only pretrained on
            continue
        if baselines:
            scorers = baselines_of(split, name)
        else:
            scorers = {MODEL: store.scorer(stages["test"], name)}
            if CONTROL in stages and name in manifest["headline"]:
                scorers[CONTROL] = store.scorer(stages[CONTROL], name)
        frames.append(ranked_questions(evaluator, scorers).assign(graph=name))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
