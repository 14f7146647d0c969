"""Entity types as GraphQL and search's facets spell them."""

from streams.model.metamodel.registry import Model
from streams.search.query.vocabulary import constant_of


def type_constants(model: Model) -> dict[str, str]:
    """Maps each spelling to its type. A type's first spelling is the one that replies use."""
    constants = {constant_of(name): name for name in model.entities}
    # DataHub's Python client leaves the prefix out, and DataHub has a name of its own for one type.
    others = {each.removeprefix("DATAHUB_"): name for each, name in constants.items()}
    others["CUSTOM_OWNERSHIP_TYPE"] = "ownershipType"
    return constants | {each: name for each, name in others.items() if each not in constants}
