"""The plain options for what needs care, as `streams search` and the web route take them."""

from streams.model.queries.care import HAS_DOWNSTREAMS, IS_DESCRIBED, IS_OWNED, LAST_SEEN, LAST_USED
from streams.model.queries.search import Condition, Criterion
from streams.model.queries.times import parse_duration


def care_criteria(
    *,
    no_owner: bool = False,
    no_description: bool = False,
    no_downstream: bool = False,
    not_seen_for: str | None = None,
    no_usage_for: str | None = None,
) -> list[Criterion]:
    """Gives a criterion for each option. Raises `BadRequest` for a duration that is not such as `30d`."""
    lacking = {IS_OWNED: no_owner, IS_DESCRIBED: no_description, HAS_DOWNSTREAMS: no_downstream}
    criteria = [Criterion(field, ["false"]) for field, is_asked in lacking.items() if is_asked]
    for field, duration in ((LAST_SEEN, not_seen_for), (LAST_USED, no_usage_for)):
        if duration is not None:
            parse_duration(duration)
            criteria.append(Criterion(field, [f"{duration} ago"], Condition.LESS_THAN))
    return criteria
