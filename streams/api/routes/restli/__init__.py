"""DataHub's Rest.li API."""
