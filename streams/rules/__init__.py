"""A proposal, the stored state and the time give changes or a refusal. Pure."""
