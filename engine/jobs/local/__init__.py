"""The worker process that serves a device's queue."""
