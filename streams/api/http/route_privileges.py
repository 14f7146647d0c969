"""The types of a route's `services` parameter. Each says which privilege lets a caller into the route."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, cast

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant

from streams.model.privileges import Privilege
from streams.service.auth.guarded_services import GuardedServices


@dataclass(frozen=True)
class Need:
    """What a route needs of its caller. As a dependency, it gives that caller's services."""

    # Any one of them will do. With none, so will any valid token.
    privileges: tuple[Privilege, ...] = ()
    # Lets in a token whose privilege is limited to URN patterns.
    limited: bool = False
    public: bool = False

    async def __call__(self, request: Request) -> GuardedServices:
        return cast(GuardedServices, request.state.services)


def needs(*privileges: Privilege, limited: bool = False) -> Any:
    return Depends(Need(privileges, limited))


PUBLIC = Depends(Need(public=True))
AnyCaller = Annotated[GuardedServices, needs()]
Reader = Annotated[GuardedServices, needs(Privilege.READ)]
Writer = Annotated[GuardedServices, needs(Privilege.WRITE)]
Deleter = Annotated[GuardedServices, needs(Privilege.DELETE)]
Admin = Annotated[GuardedServices, needs(Privilege.ADMIN)]
LimitedReader = Annotated[GuardedServices, needs(Privilege.READ, limited=True)]
LimitedWriter = Annotated[GuardedServices, needs(Privilege.WRITE, limited=True)]
LimitedLineageEditor = Annotated[GuardedServices, needs(Privilege.EDIT_LINEAGE, limited=True)]
LimitedDeleter = Annotated[GuardedServices, needs(Privilege.DELETE, limited=True)]
# Which of these a proposal needs depends on what it changes.
Proposer = Annotated[
    GuardedServices, needs(Privilege.WRITE, Privilege.EDIT_LINEAGE, Privilege.DELETE, limited=True)
]


def needs_of(dependant: Dependant) -> list[Need]:
    """The needs that a route declares. One that declares none needs `admin`."""
    return list(_declared(dependant)) or [Need((Privilege.ADMIN,))]


def _declared(dependant: Dependant) -> Iterator[Need]:
    for dependency in dependant.dependencies:
        if isinstance(dependency.call, Need):
            yield dependency.call
        yield from _declared(dependency)
