"""The default method: what each sensor should read, a test for each fault, and fault states."""
