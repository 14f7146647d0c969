"""Keeps the search and graph indexes up to date, checks them and rebuilds them."""
