"""The client for an outside schema registry."""

import ssl
from urllib.parse import quote

import httpx

from streams.config import Settings
from streams.errors import Unavailable


class RemoteRegistry:
    def __init__(self, url: str, settings: Settings) -> None:
        password = settings.registry_password.get_secret_value() if settings.registry_password else ""
        self._client = httpx.Client(
            base_url=url,
            auth=(settings.registry_username, password) if settings.registry_username else None,
            verify=ssl.create_default_context(cafile=settings.registry_ca_file),
            timeout=10,
        )

    def register(self, subject: str, schema: str) -> int:
        reply = self._request("POST", f"subjects/{quote(subject, safe='')}/versions", {"schema": schema})
        return int(_field(reply, "id"))

    def schema(self, schema_id: int) -> str | None:
        reply = self._request("GET", f"schemas/ids/{schema_id}")
        if reply.status_code == 404:
            # A wrong address answers 404 too, and that must not fail good records.
            if not self._request("GET", "subjects").is_success:
                raise Unavailable("the schema registry", "STREAMS_REGISTRY_URL does not answer as a registry")
            return None
        return _field(reply, "schema")

    def _request(self, method: str, path: str, body: object = None) -> httpx.Response:
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        try:
            return self._client.request(method, path, json=body, headers=headers)
        except httpx.HTTPError as error:
            raise Unavailable("the schema registry", str(error) or type(error).__name__) from None


def _field(reply: httpx.Response, name: str) -> str:
    try:
        return str(reply.raise_for_status().json()[name])
    except (httpx.HTTPStatusError, ValueError, KeyError, TypeError):
        raise Unavailable(
            "the schema registry", f"it answered {reply.status_code}: {reply.text[:200]}"
        ) from None
