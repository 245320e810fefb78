import pytest

from builder import BuilderError
from tests.support import media


@pytest.mark.parametrize("rows", [-1, 1.5, "3", ""])
def test_a_number_of_rows_that_makes_no_sense_is_refused(ws, rows):
    media(ws, row_filter="[Brand] = USERNAME()")
    for ask in [
        lambda: ws.containers.read("tv", rows=rows),
        lambda: ws.preview("Media", rows=rows),
        lambda: ws.datasources.view_as("Media", "Acme", rows=rows),
    ]:
        with pytest.raises(BuilderError, match="`rows` must be a whole number"):
            ask()
