"""The A2A protocol. Only this package needs the SDK."""

import os

# The SDK's own tracing is deprecated, warns when it is imported, and would record callers' errors.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
