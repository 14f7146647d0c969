"""What the model does not give: DataHub's departures from it, and the fields that are computed.

Modules here are found by themselves. Each may have a `FIELDS` table, which `engine.fields` describes.
"""
