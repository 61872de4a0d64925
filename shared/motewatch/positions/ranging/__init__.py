"""Positions from measured distances: a robust least-squares fit."""
