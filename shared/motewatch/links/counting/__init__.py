"""Counting: what each packet's frame counter means, and which frames were received or lost."""
