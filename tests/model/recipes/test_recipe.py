"""Recipes as users write them."""

from datetime import date

import pytest

from builder.model.recipes.recipe import Recipe, RecipeError, downstream, upstream

RECIPE = Recipe(
    name="result",
    input="sales",
    steps=[
        {"calculate": {"z": "IF [a] THEN 'x'\nEND", "a b": '"q"'}, "label": "Two"},
        {"lookup": "stores", "on": {"Store": "Name"}},
        {"union": ["old"], "off": True},
        {"deduplicate": []},
        {"new_rows": "Day", "start": date(2024, 1, 1)},
        {"sql": "SELECT * FROM this, stores", "inputs": ["stores"]},
    ],
)


def test_toml_and_json_lose_nothing():
    assert Recipe.from_toml(RECIPE.to_toml()).digest == RECIPE.digest
    assert Recipe.model_validate_json(RECIPE.model_dump_json()) == RECIPE


def test_the_order_of_calculations_is_part_of_a_recipe():
    one, other = ([{"calculate": dict.fromkeys(names, "1")}] for names in ("ab", "ba"))
    assert RECIPE.replace(steps=one).digest != RECIPE.replace(steps=other).digest


def test_every_malformed_step_is_named():
    steps = [{"filtr": "x"}, {"join": "x", "on": 3, "hw": "left"}, {"keep": "a", "remove": "b"}, "text"]
    with pytest.raises(RecipeError) as caught:
        RECIPE.replace(steps=steps)
    facts = [(1, "`filter`"), (2, "`on`"), (2, "`how`"), (3, "`keep`, `remove`"), (4, '{"filter":')]
    for problem, (step, fact) in zip(caught.value.problems, facts, strict=True):
        assert problem.startswith(f"Step {step}:") and fact in problem


def test_a_renamed_container_keeps_its_name_in_a_query():
    renamed = RECIPE.renamed(lambda name: {"stores": "shops", "old": "older"}.get(name, name))
    assert renamed.inputs == ["sales", "shops"]
    assert (renamed.steps[2].union, renamed.steps[5].inputs) == (["older"], {"stores": "shops"})


def test_the_graph():
    inputs = {"top": ["left", "right"], "left": ["raw"], "right": ["raw"], "apart": ["x"]}
    assert upstream(inputs, ["top"]) == ["raw", "left", "right", "top"]
    assert downstream(inputs, ["raw"]) == ["raw", "left", "right", "top"]
    with pytest.raises(RecipeError, match="loop"):
        upstream(inputs | {"raw": ["top"]}, ["left"])
