"""Generated knowledge graphs that need no download."""

from itertools import combinations, permutations

import numpy as np

from crossnet.bounds import Count, Seed, Share
from crossnet.data.build import make_alignment, positions, triples_graph
from crossnet.data.study import Study
from crossnet.errors import CrossnetError

TEAM_SIZE, TEAMS_PER_CITY, CITIES_PER_COUNTRY = 6, 4, 5
SHARE_OF_FACTS = {"en": 0.7, "fr": 0.5, "ja": 0.4}
SHARE_OF_PEOPLE = 0.85
JAPANESE = {  # there is none for mentored_by
    "works_with": "同僚",
    "mentors": "指導",
    "member_of": "所属",
    "based_in": "拠点",
    "city_of": "所在国",
    "lives_in": "居住地",
    "citizen_of": "国籍",
}


def demo_triples(people: Count = 600, anchors: Share = 0.6, seed: Seed = 0) -> Study:
    """Three graphs that each know some of the people and facts of one world.

    `anchors` is the share of the entities in two graphs that are known to be the same. `en` and `fr` name
    their relations alike; `ja` has names of its own, and lacks one relation.
    """
    if people < (least := TEAM_SIZE * TEAMS_PER_CITY):
        raise CrossnetError(f"dataset.people: expected at least {least}, got {people}")
    random = np.random.default_rng(seed)
    persons = np.array([f"person_{n:0{len(str(people))}}" for n in random.permutation(people)], object)
    world = np.array(_facts(persons), object)
    graphs = {}
    for name, share in SHARE_OF_FACTS.items():
        absent = set(persons[random.random(people) > SHARE_OF_PEOPLE])
        facts = [fact for fact in world[random.random(len(world)) < share] if absent.isdisjoint(fact)]
        if name == "ja":
            facts = [(head, JAPANESE[how], tail) for head, how, tail in facts if how in JAPANESE]
        graphs[name] = triples_graph(name, {"edges": np.array(facts, object)}, [])

    alignments = []
    for left, right in combinations(graphs.values(), 2):
        pairs = np.column_stack([np.arange(left.size), positions(left.nodes, right.nodes)])
        in_both = random.permutation(pairs[pairs[:, 1] >= 0])
        if count := round(anchors * len(in_both)):
            alignments.append(make_alignment(left.name, right.name, in_both[:count]))
    return Study("demo_triples (generated)", graphs, alignments)


def _facts(persons: np.ndarray) -> list[tuple[str, str, str]]:
    """works_with is symmetric and mentors has an inverse; lives_in and citizen_of follow from the team."""
    facts = set()
    for number, start in enumerate(range(0, len(persons), TEAM_SIZE)):
        members, place = persons[start : start + TEAM_SIZE], number // TEAMS_PER_CITY
        team, city, country = f"team_{number}", f"city_{place}", f"country_{place // CITIES_PER_COUNTRY}"
        facts |= {(team, "based_in", city), (city, "city_of", country)}
        facts |= {(one, "works_with", other) for one, other in permutations(members, 2)}
        for relation, tail in (("member_of", team), ("lives_in", city), ("citizen_of", country)):
            facts |= {(person, relation, tail) for person in members}
        for junior in members[1:]:
            facts |= {(members[0], "mentors", junior), (junior, "mentored_by", members[0])}
    return sorted(facts)
