"""An entity as people read it: its summary, profile and timeline."""
