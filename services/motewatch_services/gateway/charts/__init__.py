"""Rollups made into the points of a chart. These modules load polars."""
