"""Checks Host and Origin while tokens are off, so that no other site's page can call the API."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from streams.config.api import ApiSettings
from streams.errors import Forbidden
from streams.model.text import quoted


@lru_cache(maxsize=64)
def is_loopback(name: str) -> bool:
    address = _address(name)
    return name.lower() == "localhost" if address is None else address.is_loopback


def check_host_and_origin(settings: ApiSettings, host: str | None, origin: str | None) -> None:
    """Raises `Forbidden` for a foreign Host (DNS rebinding) or Origin (a request from another site)."""
    if host is not None and not _is_ours(settings, _name_in(host)):
        raise Forbidden(
            f"the Host {quoted(host)} is refused while tokens are off; "
            "list its name in STREAMS_API_ALLOWED_HOSTS, or set STREAMS_API_TOKENS=true"
        )
    if origin is not None and origin.lower() not in (f"http://{host}".lower(), f"https://{host}".lower()):
        raise Forbidden(f"a request from the Origin {quoted(origin)} is refused while tokens are off")


def _is_ours(settings: ApiSettings, name: str) -> bool:
    if is_loopback(name) or name in settings.api_allowed_hosts:
        return True
    # A stranger's site can be neither an address nor a name with no dot, such as a container's.
    return settings.api_allow_open and bool(name) and ("." not in name or _address(name) is not None)


@lru_cache(maxsize=64)
def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
