"""Sends mutations with variables, as clients do, and makes entities for them to edit."""

from graphql import get_named_type, is_leaf_type

from streams.api.graphql.schema import schema_of
from streams.service.read.entities import get_entities
from tests.support.aspects import column, schema
from tests.support.samples import dataset, unique
from tests.support.search import put


class Curator:
    """`curator.addLink(...)` sends that mutation. Keywords that are no argument of it go into its `input`."""

    def __init__(self, backend, ask):
        self.backend, self.ask = backend, ask

    def __getattr__(self, name):
        def mutate(selection=None, **given):
            query, variables = self._request(name, selection, given)
            reply = self.ask(query, **variables)
            return reply["urn"] if selection is None and isinstance(reply, dict) and "urn" in reply else reply

        return mutate

    def refusal(self, name, /, **given):
        """The code and message with which the mutation fails."""
        query, variables = self._request(name, None, given)
        return self.ask.error(query, **variables)

    def stored(self, urn, aspect):
        found = self.stored_aspect(urn, aspect)
        return found and found.value()

    def stored_aspect(self, urn, aspect):
        entity = get_entities(self.backend, [urn]).get(urn)
        return entity and entity.aspects.get(aspect)

    def exists(self, urn):
        return urn in get_entities(self.backend, [urn])

    def new_table(self, **aspects):
        return self.new(dataset(unique()), schemaMetadata=schema(column("id"), column("buyer")), **aspects)

    def new(self, urn, **aspects):
        """Stores an entity. `%s` in its URN becomes a name of its own."""
        urn = urn.replace("%s", unique())
        put(self.backend, {urn: aspects or {"status": {"removed": False}}})
        return urn

    def _request(self, name, selection, given):
        field = schema_of(self.backend.model).mutation_type.fields[name]
        variables = {key: value for key, value in given.items() if key in field.args}
        if "input" in field.args and "input" not in variables:
            variables["input"] = {key: value for key, value in given.items() if key not in field.args}
        result = get_named_type(field.type)
        selected = "" if is_leaf_type(result) else f"{{ {selection or _least_selection(result)} }}"
        declared = ", ".join(f"${key}: {field.args[key].type}" for key in variables)
        passed = ", ".join(f"{key}: ${key}" for key in variables)
        return f"mutation ({declared}) {{ {name}({passed}) {selected} }}", variables


def _least_selection(object_type):
    return "urn" if "urn" in object_type.fields else "__typename"
