"""The words with which a row is labelled as a total, or as another summary."""

import re
from collections.abc import Container

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_LONGEST_LABEL = 100
_WORDS = (
    "zusammen|razem|ogółem|łącznie|celkem|součet|yhteensä|toplam|összesen|végösszeg|σύνολο|jumlah|итого?|"
    "всего|合計|合计|总计|総計|總計|小計|小计|총?합계|overall"
)
_HINT = rf"(?i)totaa?l|\b(?:sum|summ?a|somme|soma|i alt)\b|summe|gesamt|ergebnis|^all\b|{_WORDS}"
MEAN = (
    r"(?i)(?:^|\s)(?:averages?|avg\.?|mean|median|durchschnitt|mittelwert|moyenne(?: générale)?|"
    r"promedio|média|gemiddelde?|średnia|průměr|среднее|平均):?$"
)
STATISTIC = rf"{MEAN}|^(?:min(?:imum)?|max(?:imum)?|count|std\.? ?(?:dev\w*)?|standard deviation)[.:]?$"
_WORD = re.compile(
    r"(?:sub|grand|sous|zwischen|gesamt|end|ins|teil|eind)?(?:total[est]?|totaal|sum(?:a|ma|me)?|gesamt|"
    rf"ergebnis)|gesamtbetrag|somme|soma|alt|all|{_WORDS}"
)
_USUAL = [
    spelled(label)
    for label in ("total", "totals", "subtotal", "grand total", "summe", "zwischensumme", "gesamt", "totaal")
    for spelled in (str.lower, str.capitalize, str.title, str.upper)
]
_FILLER = re.compile(r"grand|sub|sous|g[eé]n[eé]rale?|geral|genel|общий|for|of|the|i|q|rows?|items?")


def hints_at_total(cells: pa.Array | pa.ChunkedArray, words: str = _HINT) -> np.ndarray:
    """Which of these texts hold a word for a total, as `Total Care` does too."""
    encoded = pc.dictionary_encode(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)
    is_short = pc.less_equal(pc.binary_length(encoded.dictionary), _LONGEST_LABEL)
    found = pc.match_substring_regex(pc.if_else(is_short, encoded.dictionary, None), words)
    return np.asarray(found.take(encoded.indices).fill_null(False))


def is_usual_total(cells: pa.Array) -> np.ndarray:
    """Quick enough for every row of every file."""
    return np.asarray(pc.is_in(cells, pa.array(_USUAL)))


def words_of(label: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", label.casefold()))


def says_only_total(label: str, groups: Container[str] = ()) -> bool:
    """True of `Grand total` and `Total: Search`, and of `North Total` if `groups` holds `north`."""
    words = words_of(re.split("[:：]| [-–—] ", label)[0]).split()
    rest = " ".join(word for word in words if not _WORD.fullmatch(word) and not _FILLER.fullmatch(word))
    return any(map(_WORD.fullmatch, words)) and (not rest or rest in groups or rest[:-1] in groups)
