"""Alation's dataflows to proposals. `requests` checks, `keys` names, `aspects` maps."""
