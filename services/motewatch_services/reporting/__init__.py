"""Reports from the store or from a file, and the forms in which they are written."""
