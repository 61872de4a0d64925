"""Every service on one machine: starting them, their private broker, and keeping them running."""
