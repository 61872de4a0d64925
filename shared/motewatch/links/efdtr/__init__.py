"""The Extremely Fast Decision Tree for regression, which estimates a PRR from the signal."""
