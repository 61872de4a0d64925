"""Publishing a file to the running workers."""
