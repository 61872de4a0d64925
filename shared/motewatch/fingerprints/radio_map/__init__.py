"""The default matcher: a map of what each surveyed place hears."""
