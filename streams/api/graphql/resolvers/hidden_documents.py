"""Which documents a search or a list leaves out. This is no access rule: each can be read by its URN."""

from collections.abc import Sequence

from streams.api.graphql.engine.nodes import Request
from streams.errors import Forbidden
from streams.model.curation import MEMBERSHIPS
from streams.model.privileges import Privilege
from streams.model.queries.search import Condition, Criterion, Filter, SearchRequest

_DOCUMENT = Criterion("_entityType", ["document"])
_DRAFT = [_DOCUMENT, Criterion("lifecycleStage", ["urn:li:lifecycleStageType:DRAFT"])]
_ONLY_BESIDE_ITS_ASSETS = [_DOCUMENT, Criterion("showInGlobalContext", ["false"])]
# A stage, where there is one, counts in place of the state.
_UNPUBLISHED = [
    [
        _DOCUMENT,
        Criterion("lifecycleStage", (), Condition.EXISTS),
        Criterion("lifecycleStage", ["urn:li:lifecycleStageType:PUBLISHED"], negated=True),
    ],
    [_DOCUMENT, Criterion("lifecycleStage", (), Condition.IS_NULL), Criterion("state", ["UNPUBLISHED"])],
]


def hidden_from_search(request: Request, asked: SearchRequest) -> Filter:
    """What a search leaves out, unless it asks for that by a flag or by naming the field in its filter."""
    if asked.include_hidden_stages or (asked.types and "document" not in asked.types):
        return ()
    hidden = [_DRAFT, _ONLY_BESIDE_ITS_ASSETS, *([] if _manages_documents(request) else _UNPUBLISHED)]
    named = {each.field.removesuffix(".keyword") for branch in asked.filter for each in branch}
    return [branch for branch in hidden if branch[-1].field not in named]


def hidden_from_list(request: Request, *, beside_an_asset: bool) -> Filter:
    """What a list of documents leaves out. It shows the caller its own unpublished ones."""
    hidden = [_DRAFT] if beside_an_asset else [_DRAFT, _ONLY_BESIDE_ITS_ASSETS]
    if _manages_documents(request):
        return hidden
    of_others = Criterion("owners", _actor_and_groups(request), negated=True)
    return hidden + [[*branch, of_others] for branch in _UNPUBLISHED]


def _manages_documents(request: Request) -> bool:
    try:
        request.services.authorizer.admit(Privilege.WRITE)
    except Forbidden:
        return False
    return True


def _actor_and_groups(request: Request) -> Sequence[str]:
    (actor,) = request.nodes([request.services.authorizer.actor])
    return [actor.urn, *(group for each in MEMBERSHIPS.items() for group in actor.field(*each) or ())]
