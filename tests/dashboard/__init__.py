"""A package, so that its browser and its stack are closed before the other tests run."""
