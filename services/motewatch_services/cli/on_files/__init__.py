"""The commands that read a file, and the flags that they share."""
