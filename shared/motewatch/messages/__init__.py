"""What travels over MQTT: inputs, outputs, topics, and the rules and limits on them."""
