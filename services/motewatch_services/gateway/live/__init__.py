"""The routes that need the broker: health, events and `POST`."""
