"""Language models behind one interface: hosted ones through adapters, and the embedded one."""
