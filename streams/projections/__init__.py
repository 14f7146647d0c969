"""Aspects and changes give search documents, edges and change events. Pure."""
