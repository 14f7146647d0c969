"""A data product's assets, which its own aspect lists, and the products that an asset is in."""

from dataclasses import replace

from streams.api.graphql.engine.fields import Table
from streams.api.graphql.engine.nodes import Node, Request
from streams.api.graphql.resolvers.lookups import all_readable
from streams.errors import BadRequest
from streams.model.metamodel.schema import Json
from streams.model.queries.graph import Side
from streams.model.queries.search import MAX_PAGE, Condition, Criterion, SearchRequest

_PORT = "isOutputPort"


def among_assets(product: Node, asked: SearchRequest) -> SearchRequest:
    """Narrows a search to the product's assets. Its filter may name `isOutputPort`."""
    assets = _assets(product)

    def by_urn(criterion: Criterion) -> Criterion:
        wanted = {value.lower() for value in criterion.values}
        if criterion.condition is not Condition.EQUAL or not wanted <= {"true", "false"}:
            raise BadRequest(f'a filter on {_PORT} needs the condition EQUAL, and "true" or "false"')
        urns = [urn for urn, is_port in assets.items() if str(is_port).lower() in wanted]
        return Criterion("urn", urns, negated=criterion.negated)

    branches = [[by_urn(it) if it.field == _PORT else it for it in branch] for branch in asked.filter]
    return replace(asked, filter=branches, urns=list(assets), all_types=True)


def marking_ports(product: Node, found: Json) -> Json:
    """Adds `isOutputPort` to the `extraProperties` of the results that are one."""
    assets = _assets(product)
    for result in found["searchResults"]:
        if assets.get(result["entity"]):
            result["extraProperties"].append({"name": _PORT, "value": "true"})
    return found


def _assets(product: Node) -> dict[str, bool]:
    """Whether each asset is an output port."""
    known: dict[str, dict[str, bool]] = product.request.known["assets"]
    if product.urn not in known:
        listed = product.field("dataProductProperties", "assets") or ()
        ports = {each["destinationUrn"] for each in listed if each.get("outputPort")}
        known[product.urn] = {each["destinationUrn"]: each["destinationUrn"] in ports for each in listed}
    return known[product.urn]


def _products_of(request: Request, given: Json) -> Json:
    """An entity is in a product if one of its siblings is, too."""
    nodes = request.nodes(dict.fromkeys(all_readable(request, given["urns"])))
    with_siblings = {node.urn: [node.urn, *(node.field("siblings", "siblings") or ())] for node in nodes}
    members = {urn for each in with_siblings.values() for urn in each}
    pages = request.services.relationships(
        members, Side.INCOMING, ["DataProductContains"], 0, MAX_PAGE, deleted=False, counted=False
    )
    holders = {urn: [edge.source for edge in page.relationships] for urn, page in pages.items()}
    products = {it.urn: it for it in request.nodes({urn for each in holders.values() for urn in each})}

    def associations(urns: list[str]) -> list[Json]:
        held = [(product, urn) for urn in urns for product in holders.get(urn, ())]
        ports = {product for product, urn in held if _assets(products[product]).get(urn)}
        return [{"dataProduct": it, _PORT: it in ports} for it in sorted({product for product, _ in held})]

    return {
        "entities": [
            {"urn": urn, "dataProductAssociations": associations(urns)} for urn, urns in with_siblings.items()
        ]
    }


FIELDS: Table = {"Query": {"bulkEntityDataProducts": _products_of}}
