"""The state of a running site: its measurements, its nodes and their tracks."""
