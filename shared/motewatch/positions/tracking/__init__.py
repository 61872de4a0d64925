"""Following each node from fix to fix, and telling when one has moved."""
