"""The fault suite. Being a package lets its own servers stop once its tests are over."""
