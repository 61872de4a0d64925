"""Saved MQTT messages and saved events of a network, as rows of input."""
