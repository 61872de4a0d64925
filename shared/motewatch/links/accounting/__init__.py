"""Crediting numbered frames to their links, senders and receivers, and to the history."""
