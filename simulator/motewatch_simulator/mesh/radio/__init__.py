"""Frames: the channel, interference, the two radios, and each link's true PRR."""
