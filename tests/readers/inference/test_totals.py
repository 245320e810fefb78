"""A sure total is left out, a doubtful one is a question, and a real row is neither."""

import random
from datetime import date

import pandas as pd
import pyarrow as pa
import pytest

NORTH, SOUTH = "North,Oslo,1207\nNorth,Bergen,830\nNorth,Bodo,415\n", "South,Rome,991\nSouth,Bari,340\n"
HEADER, SALES = "Region,Shop,Sales\n", [1207, 830, 415, 991, 340]

SURE = {
    "last": f"{NORTH}{SOUTH}Total,,3783\n",
    "first": f"All regions,Any,3783\n{NORTH}{SOUTH}",
    "rounded": f"{NORTH}{SOUTH}Summe,,3784\n",
    "in a short row of words": f"{NORTH}{SOUTH}Total of our chain,,3783\n",
    "below each group": f"{NORTH}North Total,,2452\n{SOUTH}South Total,,1331\nGrand Total,,3783\n",
    "above each group": f"Total,,3783\nNorth,Total,2452\n{NORTH}South,Total,1331\n{SOUTH}",
    "of a group of one": f"{NORTH}North,Total,2452\nS,Rome,991\nS,Total,991\nE,Bari,340\nE,Total,340\n",
    "several": f"{NORTH}{SOUTH}Total: Shops,x,3783\nTotal: Account,x,4100\nTotal - Web,x,0\n",
    "with other summaries": f"{NORTH}{SOUTH}Total,x,3783\nAverage,x,756.6\nMax,x,1207\n",
    "in Polish": f"{NORTH}{SOUTH}Ogółem,x,3783\n",
    "in Japanese": f"{NORTH}{SOUTH}総計,x,3783\n合計：全体,x,4100\n",
    "twice": f"{NORTH}{SOUTH}Subtotal,,3783\nTotal,,3783\n",
}
DOUBTFUL = {
    "last, in any words": (f"{NORTH}{SOUTH}Kaikki,Kaupat,3783\n", (5, 6)),
    "first": (f"Europe,Any,3783\n{NORTH}{SOUTH}", (0, 1)),
    "with an empty label": (f"{NORTH}North,,2452\n{SOUTH}South,,1331\n", (3, 7)),
    "with no mark at all": (f"{NORTH}Norte,x,2452\n{SOUTH}Sur,x,1331\nEuropa,x,3783\n", (3, 8)),
    "above each group": (f"Europe,,3783\nNorth,,2452\n{NORTH}South,,1331\n{SOUTH}", (0, 6)),
    "too large": (f"{NORTH}\n{SOUTH}Total,All,9000\n", (5, 6)),
    "too small": (f"{NORTH}{SOUTH}Total,,900\n", (5, 6)),
    "several that are off": (
        f"{NORTH}{SOUTH}Total: Web,x,12\nTotal: Account,x,4100\nTotal: TV,x,0\n",
        (5, 8),
    ),
    "an average": (f"{NORTH}{SOUTH}Average,x,757\n", (5, 6)),
    "an average in Dutch": (f"{NORTH}{SOUTH}Gemiddelde,x,757\n", (5, 6)),
    "too small, in Greek": (f"{NORTH}{SOUTH}Σύνολο,x,3700\n", (5, 6)),
    "a weighted average": (f"{NORTH}{SOUTH}Mean,x,801\nMax,x,1207\n", (5, 7)),
    "an average for each group": (f"{NORTH}North,Average,817.3\n{SOUTH}South,Average,665.5\n", (3, 7)),
    "a subtotal that is off": (f"{NORTH}North Total,,2400\n{SOUTH}South Total,,1331\n", (3, 4)),
    "a product that adds up": (f"{NORTH}{SOUTH}South,Total Care,3783\n", (5, 6)),
}
REAL = {
    "small numbers": "k,n,m\na,1,10\nb,2,20\nc,3,30\n",
    "a company": "Company,Stations\nShell,410\nEni,220\nTotal,385\n",
    "shares": "who,share\na,12%\nb,43%\nc,45%\nd,100%\ne,38%\nf,62%\ng,100%\n",
    "like the row above": "Product,Size,Price\nMint,75,2.49\nTotal Care,75,2.49\nKids,50,1.79\n",
    "a best seller": "Product,Sales\nMint,310\nKids,245\nWhite,120\nTotal Care,480\n",
    "a rating": "Rating,Votes\nGood,1207\nPoor,830\nAverage,415\n",
    "a name": "Who,Score\nAnn,12\nBo,19\nCy,7\nDi,3\nEd,8\nMax,19\n",
    "a best seller in each year": "Product,Year,n\n"
    + "".join(
        f"{name},{year},{n + year % 7}\n"
        for name, n in {"Mint": 310, "Total Care": 480, "Kids": 245, "White": 120}.items()
        for year in (2024, 2025)
    ),
    "a payee": "Day,Payee,Amount\n2025-01-02,Salary,2000\n2025-01-03,Rent,-800\n2025-01-05,Total,-60\n",
    "a closing sale": "Day,Side,Units\n2025-01-02,Buy,2.418\n2025-02-03,Buy,2.377\n2025-03-03,Sell,4.795\n",
}


@pytest.mark.parametrize("form", SURE)
def test_a_row_that_is_labelled_as_a_total_and_adds_up_is_left_out(read, form):
    result = read(HEADER + SURE[form])
    assert result.cells["Sales"] == SALES
    assert [(f.code, f.level) for f in result.report.findings] == [("total-row", "note")]
    kept = read(HEADER + SURE[form], **result.fixes[0])
    assert (len(kept.cells["Sales"]), kept.asks) == (SURE[form].count("\n"), [])


@pytest.mark.parametrize("form", DOUBTFUL)
def test_any_other_total_is_a_question_until_an_option_settles_it(read, form):
    text, span = HEADER + DOUBTFUL[form][0], DOUBTFUL[form][1]
    question = read(text).question
    assert (question.code, question.span) == ("total-row", span)
    left_out, kept = (read(text, **fix) for fix in question.fixes)
    assert (left_out.cells["Sales"], left_out.asks, kept.asks) == (SALES, [], [])
    later = read(text, after=left_out, appending=True)
    assert (later.cells["Sales"], later.asks) == (SALES, [])


@pytest.mark.parametrize("form", REAL)
def test_a_real_row_is_kept_without_a_word(read, form):
    result = read(REAL[form])
    assert (len(next(iter(result.cells.values()))), result.warnings) == (REAL[form].count("\n") - 1, "")


def test_one_small_column_that_adds_up_drops_no_row(read):
    assert read("Company,Stations,Depots\nShell,410,4\nEni,220,5\nTotal,385,9\n").cells["Depots"] == [4, 5, 9]


def test_a_product_that_adds_up_by_chance_is_not_dropped_with_the_real_total(read):
    text = "Product,n\nMint,2\nColgate Total,8\nMint,6\nKids,2\nTotal,18\n"
    assert read(text).cells["n"] == [2, 8, 6, 2]


def test_a_frames_total_is_kept_and_is_a_question(read):
    sales = pd.DataFrame({"Shop": ["Oslo", "Rome", "Total Care"], "Sales": [1207, 830, 415]})
    result = read(sales.pivot_table("Sales", "Shop", aggfunc="sum", margins=True))
    assert (result.cells["Sales"][-1], result.question.code, result.question.span) == (
        2452,
        "total-row",
        (3, 4),
    )
    assert not read(sales).warnings


@pytest.mark.parametrize(
    ("label", "last", "is_asked"),
    [("Total", 5300, True), ("Total sales EMEA", 5407, True), (None, 5407, True), (None, 950, False)],
)
def test_a_frames_doubtful_total_is_a_question(read, label, last, is_asked):
    frame = pd.DataFrame({"Shop": ["Oslo", "Rome", "Bern", label], "Sales": [1207, 3400, 800, last]})
    assert read(frame).asks == (["total-row"] if is_asked else [])


def test_a_total_is_found_at_the_end_of_a_long_stream(read):
    rows = pa.record_batch({"Shop": ["Oslo"] * 30_000, "Sales": [7] * 30_000})
    total = pa.record_batch({"Shop": ["Total"], "Sales": [420_000]})
    assert read(pa.Table.from_batches([rows, rows, total])).question.span == (60_000, 60_001)


def test_a_country_above_its_regions_and_their_parts_is_a_question(read):
    text = "Area,Men,Women\nUnion,385372,277998\nEast,162248,161610\nWest,223124,116388\nx,120731,91307\n"
    assert read(text).question.span == (0, 1)


def test_a_remembered_footer_does_not_take_a_product(read):
    table = "Product,Sales\nMint,310\nKids,245\n"
    first = read(table + "Total,555\n", footer_rows=1)
    assert read(table + "Total Care,80\n", after=first).cells["Sales"] == [310, 245, 80]


def test_a_month_of_one_row_has_a_total_too(read):
    assert read("Item,Sales\nTea,120\nTotal,120\n").cells["Sales"] == [120]


def test_a_total_for_each_year_is_left_out(read):
    text = (
        "Area,Year,Pupils\nAll,2024,7032\nAll,2025,7179\nN,2024,4021\nN,2025,4100\nS,2024,3011\nS,2025,3079\n"
    )
    assert read(text).cells["Area"] == ["N", "N", "S", "S"]


def by_year(areas, label_once=False):
    rows = (
        f"{'' if label_once and year > 2024 else area},{year},{people * (year - 2014)}\n"
        for area, people in areas.items()
        for year in (2024, 2025)
    )
    return "Area,Year,People\n" + "".join(rows)


STATES = {"a": 40_211, "b": 30_115, "c": 21_017}


@pytest.mark.parametrize(
    "text",
    [
        by_year({"Union": 91_343} | STATES),
        by_year({"Union Total": 91_343} | STATES, label_once=True),
        by_year({"Union Total": 91_343, "East": 70_326, "West": 21_017} | STATES),
        by_year({"x": 5, "Total": 95_000} | STATES),
        "Area,Year,n\na,1,402117\na,2,410033\nUnion,1,913446\nUnion,2,931560\n"
        "b,1,301159\nb,2,307341\nc,1,210171\nc,2,214187\n",
    ],
    ids=["unlabelled", "labelled once", "above regions", "not the exact sum", "rounded"],
)
def test_a_doubtful_total_for_each_year_is_a_question(read, text):
    (question,) = [each for each in read(text).report.questions if each.code == "total-row"]
    assert question.rows == 2


def test_totals_across_and_down_are_left_out(read):
    text = "Area,Sex,n\nN,M,4021\nN,F,4100\nN,Total,8121\nS,M,3011\nS,F,3079\nS,Total,6090\n"
    result = read(text + "Total,M,7032\nTotal,F,7179\nTotal,Total,14211\n")
    assert (result.cells["n"], result.asks) == ([4021, 4100, 3011, 3079], [])


def test_regions_between_a_total_and_its_states_are_not_overlooked(read):
    states = "a,120731,91307\nb,83003,41011\nc,41517,70303\nd,99101,12347\ne,34019,55021\nf,7001,8009\n"
    text = f"Area,Men,Women\nTotal,385372,277998\nEast,162248,161610\nWest,223124,116388\n{states}"
    assert read(text).asks == ["total-row"]
    assert read(text, skip_totals=True).cells["Area"] == list("abcdef")


def test_totals_are_found_all_through_a_long_table_and_cost_no_column_its_type(read):
    amounts = [n * 37 % 1009 for n in range(5000)]
    block = "".join(f"2025-01-02,{n}\n" for n in amounts) + f"Total,{sum(amounts)}\n"
    assert read("Day,n\n" + block * 3).cells == {"Day": [date(2025, 1, 2)] * 15_000, "n": amounts * 3}


@pytest.mark.parametrize("notes", [list("abcd "), ["Mint", "Kids", "Total Care"], ["TV", "Web", "All"]])
def test_numbers_that_add_up_by_chance_are_no_totals(read, notes):
    chance = random.Random(1)
    for rows, most in [(5, 1000), (12, 10), (40, 100), (400, 5), (400, 1000)] * 4:
        cells = [
            (chance.choice(notes), chance.randint(1, most), chance.randint(1, most)) for _ in range(rows)
        ]
        text = "".join(f"r{i},{note.strip()},{n},{m}\n" for i, (note, n, m) in enumerate(cells))
        assert not read("id,note,n,m\n" + text).warnings


@pytest.mark.filterwarnings("error")
def test_the_largest_floats_do_not_overflow(read):
    assert read("k,v\na,1.7e308\nb,1.6e308\nc,1.5e308\na,2.5\n").asks == []
