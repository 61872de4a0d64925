"""The text in a table's cells, as ids, numbers and times."""
