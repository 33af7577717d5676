"""Live cameras: counting from streams, with history, alerts, webhooks and MQTT."""
