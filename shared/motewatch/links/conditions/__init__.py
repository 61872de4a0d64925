"""Conditions: what is wrong and whose fault it is, told once as it starts and once as it ends."""
