"""Resolves structured properties: their values, and the types that their definitions name."""

from streams.api.graphql.engine.fields import InEntity, Table
from streams.api.graphql.engine.nodes import Node
from streams.model.metamodel.schema import Json

_STANDARD_TYPES = ("string", "number", "urn", "rich_text", "date")


def _value(stored: Json) -> Json:
    if "string" in stored:
        return {"__typename": "StringValue", "stringValue": stored["string"]}
    return {"__typename": "NumberValue", "numberValue": stored["double"]}


def _value_entities(entry: Json) -> list[str]:
    return [each["string"] for each in entry["values"] if each.get("string", "").startswith("urn:li:")]


def _own_name(node: Node) -> str:
    return node.key.get("id", "").removeprefix("datahub.")


def _data_type(node: Node, _: Json) -> str:
    return name.upper() if (name := _own_name(node)) in _STANDARD_TYPES else "OTHER"


def _entity_type(node: Node, _: Json) -> str:
    entity = node.services.model.find_entity(_own_name(node))
    return entity.name if entity else "other"


FIELDS: Table = {
    "StructuredPropertiesEntry": {
        "structuredProperty: StructuredPropertyEntity": "propertyUrn",
        "values: [PropertyValue]": lambda entry: list(map(_value, entry["values"])),
        "valueEntities: [Entity]": _value_entities,
        # In a mutation's reply there is no entity above the entry, which names its own.
        '"The entity on which this is stored." associatedUrn: String': InEntity(
            lambda node, entry: node.urn if node else entry["associatedUrn"]
        ),
    },
    "StructuredPropertyDefinition": {
        "valueType: DataTypeEntity": "valueType",
        "entityTypes: [EntityTypeEntity]": "entityTypes",
        "allowedPlatforms: [DataPlatform]": "allowedPlatforms",
        "typeQualifier: TypeQualifier": lambda definition: definition.get("typeQualifier"),
    },
    "AllowedValue": {"value: PropertyValue": lambda allowed: _value(allowed["value"])},
    "DataTypeInfo": {"type: StdDataType": InEntity(_data_type)},
    "EntityTypeInfo": {"type: EntityType": InEntity(_entity_type)},
}
