"""Readings: the climate, the sensors that measure it, and their faults."""
