"""A generated study with groups and times, which needs no download."""

import numpy as np

from crossnet.bounds import Count, Seed
from crossnet.data.groups import co_membership
from crossnet.data.study import Graph, Study
from crossnet.errors import CrossnetError
from crossnet.readers.sets.shared_ids import align_by_ids

YEARS = range(2001, 2021)
FIELD_SIZE, GROUP_SIZE, CAREER_YEARS = 40, 3, 3


def demo_timed(people: Count = 600, seed: Seed = 0) -> Study:
    """People in fields, each most active around one year, who write many papers and a few grants together."""
    if people < FIELD_SIZE:
        raise CrossnetError(f"dataset.people: expected at least {FIELD_SIZE}, got {people}")
    random = np.random.default_rng(seed)
    fields = random.permutation(people)[: people - people % FIELD_SIZE].reshape(-1, FIELD_SIZE)
    peaks, output = random.uniform(YEARS.start, YEARS.stop, people), random.normal(0, 0.5, people)
    graphs = {}
    for name, count in (("papers", 2 * people), ("grants", people)):
        years, candidates = random.choice(YEARS, count), random.choice(fields, count)
        activity = output[candidates] - np.abs(years[:, None] - peaks[candidates]) / CAREER_YEARS
        # With Gumbel noise, the largest few are a draw without replacement.
        drawn = np.argsort(activity + random.gumbel(size=activity.shape))[:, -GROUP_SIZE:]
        ids, members = np.unique(np.take_along_axis(candidates, drawn, 1).ravel(), return_inverse=True)
        groups = np.arange(count).repeat(GROUP_SIZE)
        links = co_membership(groups, members, years[groups].astype(float), where=name, notes=[])
        graphs[name] = Graph(name, np.array([f"p{it:0{len(str(people))}}" for it in ids], object), links)
    return Study("demo_timed (generated)", graphs, align_by_ids(graphs))
