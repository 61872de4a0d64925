"""A town: LoRaWAN devices of many makes, their gateways, and a ChirpStack server."""
