"""The Faust apps: decode, call a service, acknowledge."""
