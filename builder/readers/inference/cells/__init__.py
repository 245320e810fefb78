"""Types columns of text: survey all cells, decide how each column is read, then convert it."""
