import random

import pytest

from builder.model.names import NameHistory, Rename


@pytest.mark.parametrize("seed", range(20))
def test_a_name_of_any_time_leads_to_the_same_thing(seed):
    chance, names = random.Random(seed), list("abcde")
    times, renames = [{"first": "a", "second": "b", "third": "c"}], []
    for number in range(1, 12):
        thing, new = (
            chance.choice(list(times[-1])),
            chance.choice([n for n in names if n not in times[-1].values()]),
        )
        renames.append(Rename.of(number, "container", times[-1][thing], new))
        times.append(times[-1] | {thing: new})
    history = NameHistory(renames)
    for start, before in enumerate(times):
        for end, after in enumerate(times):
            changes = history.changes(start, end)
            assert {thing: changes.get(("container", name), name) for thing, name in before.items()} == after
    ids = [history.id("container", name) for name in names]
    assert [history.name("container", id) for id in ids] == names and len(set(ids)) == len(names)
    assert [history.id("datasource", name) for name in names] == names
