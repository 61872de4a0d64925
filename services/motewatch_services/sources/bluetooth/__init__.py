"""Bluetooth scanners: ESPresense, OpenMQTTGateway and Theengs."""
