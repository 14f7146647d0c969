from pydantic import BaseModel


class IntegrationSettings(BaseModel):
    """How OpenLineage's and Alation's names become URNs."""

    openlineage_env: str = "PROD"
