"""The HTTP API: translate, call a service, reply."""
