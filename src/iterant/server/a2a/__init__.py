"""The A2A protocol. Only this package needs the SDK."""
