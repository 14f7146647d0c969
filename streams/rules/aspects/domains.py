"""Keeps `domains`, which older clients write, in agreement with the newer `domainAssociations`."""

from streams.errors import Cause, Refusal
from streams.model.metamodel.schema import Json
from streams.rules.proposals.draft import Draft


def reconcile_domains(draft: Draft) -> Json | None:
    associations = sorted(_associations(draft.value, draft.previous() or {}), key=_is_propagated)
    domains = list(dict.fromkeys(association["domain"] for association in associations))
    return draft.value | {"domains": domains, "domainAssociations": associations}


def _associations(new: Json, old: Json) -> list[Json]:
    """The associations after the write, from whichever of the two lists it changed."""
    sent: list[Json] | None = new.get("domainAssociations")
    stored: list[Json] = old.get("domainAssociations", [])
    if sent is None or sent == stored:
        unchanged = new["domains"] == old.get("domains")
        return stored if unchanged and stored else _associations_for(new["domains"], stored)
    domains_changed = new["domains"] and new["domains"] != old.get("domains")
    if domains_changed and set(new["domains"]) != {association["domain"] for association in sent}:
        raise Refusal(
            Cause.BROKEN_RULE,
            "Cannot update both domains and domainAssociations: both changed, and name different domains",
        )
    return sent


def _associations_for(domains: list[str], stored: list[Json]) -> list[Json]:
    by_domain: dict[str, list[Json]] = {domain: [] for domain in domains}
    for association in stored:
        by_domain.get(association["domain"], []).append(association)
    return [each for domain, kept in by_domain.items() for each in kept or [{"domain": domain}]]


def _is_propagated(association: Json) -> bool:
    detail = association.get("attribution", {}).get("sourceDetail", {})
    return bool(detail.get("propagated", "").lower() == "true")
