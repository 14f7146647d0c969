"""Set-up, upgrades, restore and health checks."""
