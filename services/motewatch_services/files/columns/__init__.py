"""Which of a table's columns means what."""
