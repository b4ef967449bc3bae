"""Events to an MQTT broker, and controls from it."""
