"""Running each job on files, for `analyze` and `compare`."""
