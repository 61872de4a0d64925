"""Reports: what a site delivered in a span of time, what broke, and what to see to next."""
