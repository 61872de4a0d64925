"""Rollups on disk, as compressed chunks of columns.

A chunk is never updated. New increments are appended, and a reader merges all the chunks that
cover its span. So a write is small however large the site, and no answer depends on how far the
chunks have been merged with age.
"""
