"""From verdicts to what an operator is told: outliers, shared events, limits and batteries."""
