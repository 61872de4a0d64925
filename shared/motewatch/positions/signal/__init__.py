"""Positions from signal strength: a path-loss model that is learned from the network."""
