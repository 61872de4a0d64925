"""Positions from shortest paths: multidimensional scaling, Isomap and PLS-KISOMAP."""
