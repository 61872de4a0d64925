"""Meshtastic, in its protobuf and its JSON form."""
