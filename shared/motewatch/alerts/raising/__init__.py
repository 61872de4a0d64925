"""Raising: whether an open incident has an alert, given its age and what the operator has said."""
