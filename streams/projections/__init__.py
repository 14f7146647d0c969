"""Derives search documents, edges, change events and views from aspects and changes. Pure."""
