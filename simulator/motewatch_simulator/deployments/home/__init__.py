"""A home: Zigbee devices behind Zigbee2MQTT, and Bluetooth devices that ESPresense hears."""
