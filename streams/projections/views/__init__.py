"""An entity as people read it: its name, summary, profile and timeline."""
