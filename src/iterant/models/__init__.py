"""One message type, and one adapter for each wire format."""
