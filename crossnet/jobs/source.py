"""A study with its hashes and splits, each worked out once."""

import json
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from crossnet.config.binding import bind_target
from crossnet.config.keys import IN_MEMORY
from crossnet.data.fingerprint import fingerprint
from crossnet.data.split import Split, split_folds
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import Study
from crossnet.errors import CrossnetError

# What one process keeps: enough for ten seeds on each of the data sets that a sweep alternates between.
STUDIES, SPLITS = 3, 10


def read_study(config: dict[str, Any]) -> Study:
    dataset = config["dataset"]
    if dataset == {"name": IN_MEMORY}:
        raise CrossnetError("this run's data was held in memory; give it again: crossnet.resume(run, data)")
    for key, value in dataset.items():
        if value == "???":
            raise CrossnetError(f"dataset={dataset['name']} needs dataset.{key}=…")
    return bind_target(dataset, "dataset")()


class Source:
    def __init__(self, study: Study) -> None:
        self.study, self.data = study, fingerprint(study)
        self._splits: dict[str, list[Split]] = {}

    def splits(self, settings: SplitSettings) -> list[Split]:
        if (key := repr(settings)) not in self._splits:
            if len(self._splits) == SPLITS:
                del self._splits[next(iter(self._splits))]
            self._splits[key] = split_folds(self.study, settings)
        return self._splits[key]


def shared_source(config: dict[str, Any], command: Hashable) -> Source:
    """One for all jobs of `command` in this process. Another command reads again, as files may change."""
    return _read(json.dumps(config["dataset"]), command)


@lru_cache(STUDIES)
def _read(dataset: str, command: Hashable) -> Source:
    return Source(read_study({"dataset": json.loads(dataset)}))
