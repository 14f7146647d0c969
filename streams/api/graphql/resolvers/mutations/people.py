"""Mutations of users and groups."""

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.resolvers.mutations.shapes import creating, deleting, editing, picked, updating
from streams.model.curation import ChangeMembers, Edit, SetFields
from streams.model.metamodel.schema import Json

_CONTACT = ("slack", "email", "pictureLink")


def _user(given: Json) -> list[Edit]:
    own = ("displayName", "title", "aboutMe", "teams", "skills", "phone")
    fields = picked(given, *own, *_CONTACT, platforms="platformUrns", persona="personaUrn")
    return [SetFields("corpUserEditableInfo", fields)]


FIELDS: Table = {
    "Mutation": {
        "updateCorpUserProperties": updating(_user),
        "updateUserStatus": updating(lambda it: [SetFields("corpUserStatus", picked(it, "status"))]),
        "removeUser": deleting("corpuser"),
        "createGroup": creating(
            "corpGroup",
            "corpGroupInfo",
            lambda it: picked(it, "description", displayName="name"),
            lambda _: [SetFields("origin", {"type": "NATIVE"})],
        ),
        "updateCorpGroupProperties": updating(
            lambda it: [SetFields("corpGroupEditableInfo", picked(it, "description", *_CONTACT))]
        ),
        "addGroupMembers": editing(lambda it: [ChangeMembers(add=it["userUrns"])], "corpGroup"),
        "removeGroupMembers": editing(lambda it: [ChangeMembers(remove=it["userUrns"])], "corpGroup"),
        "removeGroup": deleting("corpGroup"),
    }
}
