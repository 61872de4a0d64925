"""Two ordinary networks that run for months: a LoRaWAN town, and a Zigbee and Bluetooth home."""
