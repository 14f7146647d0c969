"""A scenario for each operation of the Python SDK's patch builders, with the fields that it must leave."""

import importlib
import pkgutil
from typing import NamedTuple

import tests.support.datahub  # noqa: F401  isort: skip

import datahub.specific
from datahub.emitter.mcp_patch_builder import MetadataPatchProposal
from datahub.metadata import schema_classes as sdk

from streams.model.pipeline.records import propose
from tests.support.aspects import column, schema
from tests.support.patches import field
from tests.support.samples import STAMP
from tests.support.samples import dataset as table


class Scenario(NamedTuple):
    aspect: str
    expected: dict
    # Each is a method's name and its arguments, and is sent as a patch of its own.
    calls: tuple
    stored: dict | None = None


def scenario(aspect, expected, *calls, stored=None):
    return Scenario(aspect, expected, calls, stored)


def builders():
    modules = [each.name for each in pkgutil.iter_modules(datahub.specific.__path__, "datahub.specific.")]
    found = {
        name: member
        for module in modules
        for name, member in vars(importlib.import_module(module)).items()
        if name.endswith("PatchBuilder")
    }
    return dict(sorted(found.items()))


def operations_of(builder):
    return {name for name in set(dir(builder)) - set(dir(MetadataPatchProposal)) if not name.startswith("_")}


def scenarios_of(builder):
    info = INFO_ASPECTS.get(builder.__name__)
    shared = [*SHARED, *custom_properties(info), *column_lineage(builder)]
    return OWN[builder.__name__] + [each for each in shared if hasattr(builder, each.calls[-1][0])]


def patches_of(builder, urn, call):
    name, *arguments = call
    patch = builder(urn)
    if name == "for_field":
        (path, editable), method, argument = arguments
        getattr(patch.for_field(path, editable), method)(argument)
    else:
        getattr(patch, name)(*arguments)
    return patch.build()


BOT, WIKI = "urn:li:dataHubAction:bot", "https://wiki.example/a~b"
A, B, C = (table(f"builders/{name}") for name in "abc")
X, Y, Z = (field("builders/a", name) for name in "xyz")
JOBS = [f"urn:li:dataJob:(urn:li:dataFlow:(airflow,builders,prod),{name})" for name in "abc"]
CHARTS = [f"urn:li:chart:(looker,builders_{name})" for name in "abc"]
BOARD = "urn:li:dashboard:(looker,builders_parent)"
OPS, ETL = "urn:li:corpGroup:ops", "urn:li:corpuser:etl"
TIER, DAYS = (f"urn:li:structuredProperty:builders.{name}" for name in ("tier", "days"))
BY_BOT = sdk.MetadataAttributionClass(**STAMP, source=BOT)
BOTS = {"attribution": {"source": BOT}}
STAMPS = sdk.ChangeAuditStampsClass(sdk.AuditStampClass(**STAMP), sdk.AuditStampClass(**STAMP))
INFO_ASPECTS = {
    "ChartPatchBuilder": "chartInfo",
    "DashboardPatchBuilder": "dashboardInfo",
    "DataJobPatchBuilder": "dataJobInfo",
    "DataProductPatchBuilder": "dataProductProperties",
    "DatasetPatchBuilder": "datasetProperties",
}


def edges(*urns):
    return [{"destinationUrn": urn} for urn in urns]


def setters(aspect, **values):
    """Each keyword is a method, given the field that it sets and a plain value."""
    return [scenario(aspect, {name: value}, (method, value)) for method, (name, value) in values.items()]


def edge_list(aspect, array, urns, add, remove, replace=None):
    a, b, c = urns
    edited = scenario(aspect, {array: edges(b, c)}, (add, a), (add, b), (add, c), (add, b), (remove, a))
    replaced = scenario(aspect, {array: edges(c)}, (add, a), (replace, [sdk.EdgeClass(c)]))
    return [edited, replaced] if replace else [edited]


def labels(aspect, array, key, noun, element):
    a, b = (f"urn:li:{'glossaryTerm' if noun == 'term' else noun}:builders_{name}" for name in "ab")
    add, remove = f"add_{noun}", f"remove_{noun}"
    added = (add, element(a)), (add, element(a, attribution=BY_BOT)), (add, element(b))
    return [
        scenario(aspect, {array: [{key: a}, {key: a} | BOTS, {key: b}]}, *added),
        scenario(aspect, {array: [{key: b}]}, *added, (remove, a)),
        scenario(aspect, {array: [{key: a}, {key: b}]}, *added, (remove, a, BOT)),
    ]


def custom_properties(aspect):
    added = ("add_custom_property", "a/b", "1"), ("add_custom_properties", {"c~1": "2", "d": "3"})
    return [
        scenario(
            aspect, {"customProperties": {"a/b": "1", "c~1": "2"}}, *added, ("remove_custom_property", "d")
        ),
        scenario(aspect, {"customProperties": {"e": "4"}}, *added, ("set_custom_properties", {"e": "4"})),
    ]


def column_lineage(builder):
    def sent(*upstreams):
        return sdk.FineGrainedLineageClass("FIELD_SET", "FIELD", list(upstreams), [Z], "a / b", 0.5)

    def left(*upstreams):
        entry = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "transformOperation": "a / b"}
        entry |= {"upstreams": list(upstreams), "downstreams": [Z], "confidenceScore": 0.5}
        return {"fineGrainedLineages": [entry]}

    aspect = "upstreamLineage" if builder.__name__ == "DatasetPatchBuilder" else "dataJobInputOutput"
    for noun in ("fine_grained_lineage", "fine_grained_upstream_lineage"):
        yield scenario(aspect, left(Y), (f"add_{noun}", sent(X, Y)), (f"remove_{noun}", sent(X)))
        yield scenario(aspect, left(X), (f"add_{noun}", sent(Y)), (f"set_{noun}s", [sent(X)]))


def ownership():
    steward = {"owner": OPS, "type": "DATA_STEWARD"}
    custom = {"owner": OPS, "type": "CUSTOM", "typeUrn": "urn:li:ownershipType:on_call"}
    other = {"owner": ETL, "type": "NONE"}
    added = [("add_owner", sdk.OwnerClass(**each)) for each in (steward, custom, other)]
    for left, last in [
        ([other], ("remove_owner", OPS)),
        ([custom, other], ("remove_owner", OPS, "DATA_STEWARD")),
        ([steward, other], ("remove_owner", OPS, None, custom["typeUrn"])),
        ([custom], ("set_owners", [sdk.OwnerClass(**custom)])),
    ]:
        yield scenario("ownership", {"owners": left}, *added, last)


def structured_properties():
    tier = {"propertyUrn": TIER, "values": [{"string": "gold"}]}
    days = {"propertyUrn": DAYS, "values": [{"double": 7.0}, {"double": 30.0}]}
    manual = sdk.StructuredPropertyValueAssignmentClass(TIER, ["gold"])
    for verb in ("set", "add"):
        put = f"{verb}_structured_property"
        replaced = (put, TIER, "tin"), (put, DAYS, [7.0, 30.0]), (f"{put}_manual", manual)
        yield scenario("structuredProperties", {"properties": [tier, days]}, *replaced)
    both = ("set_structured_property", TIER, "gold"), ("set_structured_property", TIER, "gold", BOT)
    yield scenario("structuredProperties", {"properties": [tier, tier | BOTS]}, *both)
    yield scenario(
        "structuredProperties", {"properties": [tier]}, *both, ("remove_structured_property", TIER, BOT)
    )
    yield scenario("structuredProperties", {"properties": []}, *both, ("remove_structured_property", TIER))


def documentation():
    ours, bots = sdk.DocumentationAssociationClass("ours"), sdk.DocumentationAssociationClass("bot's", BY_BOT)
    added = ("add_documentation", ours), ("add_documentation", bots)
    left = [{"documentation": "ours"}]
    yield scenario("documentation", {"documentations": left}, *added, ("remove_documentation", BOT))
    yield scenario("documentation", {"documentations": []}, *added, ("remove_documentation",))


def column_labels(aspect, array, editable, base, stored=None):
    for noun, record, key, prefix, element in [
        ("tag", "globalTags", "tag", "urn:li:tag:", sdk.TagAssociationClass),
        ("term", "glossaryTerms", "urn", "urn:li:glossaryTerm:", sdk.GlossaryTermAssociationClass),
    ]:
        a, b, target = f"{prefix}builders_a", f"{prefix}builders_b", ("a/b", editable)
        calls = (f"add_{noun}", element(a)), (f"add_{noun}", element(b)), (f"remove_{noun}", a)
        expected = {array: [base | {record: {f"{noun}s": [{key: b}]}}]}
        yield scenario(aspect, expected, *(("for_field", target, *call) for call in calls), stored=stored)


def job_fields(side):
    array, add = f"{side}DatasetFields", f"add_{side}_dataset_field"
    yield scenario(
        "dataJobInputOutput", {array: [Y]}, (add, X), (add, Y), (f"remove_{side}_dataset_field", X)
    )
    yield scenario(
        "dataJobInputOutput", {array: [Z]}, (add, X), (f"set_{side}_dataset_fields", [sdk.EdgeClass(Z)])
    )


def form_actors():
    calls = [("set_ownership_form", False)]
    actors = {"owners": False}
    for noun, array, kind in [
        ("user", "users", "corpuser"),
        ("group", "groups", "corpGroup"),
        ("ownership_type", "ownershipTypes", "ownershipType"),
    ]:
        a, b = f"urn:li:{kind}:ops", f"urn:li:{kind}:etl"
        calls += [(f"add_assigned_{noun}", a), (f"add_assigned_{noun}", b), (f"remove_assigned_{noun}", a)]
        actors[array] = [b]
    return scenario("formInfo", {"actors": actors}, *calls)


def prompt(number):
    return {"id": str(number), "title": "Tier?", "type": "STRUCTURED_PROPERTY", "required": False}


def upstream(urn):
    return sdk.UpstreamClass(urn, "COPY")


def datasets_of(aspect, side, has_setter):
    replace = f"set_{side}_datasets" if has_setter else None
    return edge_list(
        aspect, f"{side}DatasetEdges", (A, B, C), f"add_{side}_dataset", f"remove_{side}_dataset", replace
    )


def shown(aspect):
    """What charts and dashboards have in common."""
    yield scenario(
        aspect, {"lastModified": {"created": STAMP, "lastModified": STAMP}}, ("set_last_modified", STAMPS)
    )
    yield from setters(
        aspect,
        set_title=("title", "Sales"),
        set_description=("description", "By week"),
        set_last_refreshed=("lastRefreshed", 5),
        set_external_url=("externalUrl", WIKI),
        set_access=("access", "PUBLIC"),
    )


SHARED = [
    *labels("globalTags", "tags", "tag", "tag", sdk.TagAssociationClass),
    *labels("glossaryTerms", "terms", "urn", "term", sdk.GlossaryTermAssociationClass),
    *labels("domains", "domainAssociations", "domain", "domain", sdk.DomainAssociationClass),
    *ownership(),
    *structured_properties(),
    *documentation(),
]
OWN = {
    "ApiPatchBuilder": [
        *datasets_of("apiSignature", "input", False),
        *datasets_of("apiSignature", "output", False),
    ],
    "ChartPatchBuilder": [
        *shown("chartInfo"),
        *setters("chartInfo", set_chart_url=("chartUrl", WIKI), set_type=("type", "BAR")),
        *edge_list(
            "chartInfo", "inputEdges", (A, B, C), "add_input_edge", "remove_input_edge", "set_input_edges"
        ),
        scenario(
            "chartInfo",
            {"inputs": [{"string": A}, {"string": B}]},
            ("add_inputs", [A, B]),
            ("add_inputs", [A]),
        ),
    ],
    "DashboardPatchBuilder": [
        *shown("dashboardInfo"),
        *setters(
            "dashboardInfo",
            set_dashboard_url=("dashboardUrl", WIKI),
            add_charts=("charts", CHARTS),
            add_datasets=("datasets", [A, B]),
        ),
        *edge_list(
            "dashboardInfo",
            "datasetEdges",
            (A, B, C),
            "add_dataset_edge",
            "remove_dataset_edge",
            "set_dataset_edges",
        ),
        *edge_list(
            "dashboardInfo", "chartEdges", CHARTS, "add_chart_edge", "remove_chart_edge", "set_chart_edges"
        ),
        scenario("dashboardInfo", {"dashboards": edges(BOARD)}, ("add_dashboard", BOARD)),
    ],
    "DataJobPatchBuilder": [
        *edge_list(
            "dataJobInputOutput",
            "inputDatajobEdges",
            JOBS,
            "add_input_datajob",
            "remove_input_datajob",
            "set_input_datajobs",
        ),
        *datasets_of("dataJobInputOutput", "input", True),
        *datasets_of("dataJobInputOutput", "output", True),
        *job_fields("input"),
        *job_fields("output"),
    ],
    "DataProductPatchBuilder": [
        *setters(
            "dataProductProperties",
            set_name=("name", "Sales"),
            set_description=("description", "By week"),
            set_external_url=("externalUrl", WIKI),
            set_parent_data_product=("parentDataProduct", "urn:li:dataProduct:builders_parent"),
        ),
        scenario(
            "dataProductProperties",
            {"assets": [{"destinationUrn": C, "outputPort": True}]},
            ("add_asset", A),
            ("set_assets", [sdk.DataProductAssociationClass(B)]),
            ("add_asset", C, True),
            ("remove_asset", B),
        ),
        scenario(
            "institutionalMemory",
            {"elements": [{"url": WIKI, "description": "Notes", "createStamp": STAMP}]},
            ("add_institutional_memory", sdk.InstitutionalMemoryMetadataClass(WIKI, "Notes", STAMPS.created)),
        ),
    ],
    "DatasetPatchBuilder": [
        *setters(
            "datasetProperties",
            set_description=("description", "Größe 港"),
            set_display_name=("name", "Sales"),
            set_qualified_name=("qualifiedName", "db.sales"),
            set_external_url=("externalUrl", WIKI),
        ),
        scenario("editableDatasetProperties", {"description": "Edited"}, ("set_description", "Edited", True)),
        scenario(
            "datasetProperties",
            {"created": {"time": 1}, "lastModified": {"time": 2}},
            ("set_created", sdk.TimeStampClass(1)),
            ("set_last_modified", sdk.TimeStampClass(2)),
        ),
        scenario(
            "upstreamLineage",
            {"upstreams": [{"dataset": C, "type": "COPY"}]},
            ("add_upstream_lineage", upstream(A)),
            ("set_upstream_lineages", [upstream(B)]),
            ("add_upstream_lineage", upstream(C)),
            ("remove_upstream_lineage", B),
        ),
        scenario(
            "siblings",
            {"siblings": [B], "primary": True},
            ("add_sibling", A),
            ("add_sibling", B, True),
            ("remove_sibling", A),
        ),
        scenario(
            "siblings", {"siblings": [C], "primary": False}, ("add_sibling", A, True), ("set_siblings", [C])
        ),
        *column_labels("editableSchemaMetadata", "editableSchemaFieldInfo", True, {"fieldPath": "a/b"}),
        *column_labels("schemaMetadata", "fields", False, column("a/b"), stored=schema(column("a/b"))),
    ],
    "FormPatchBuilder": [
        *setters(
            "formInfo",
            set_name=("name", "Audit"),
            set_description=("description", "Yearly"),
            set_type=("type", "VERIFICATION"),
        ),
        form_actors(),
        scenario(
            "formInfo",
            {"prompts": [prompt(2)]},
            ("add_prompt", sdk.FormPromptClass(**prompt(1))),
            ("add_prompts", [sdk.FormPromptClass(**prompt(number)) for number in (2, 3, 4)]),
            ("remove_prompt", "1"),
            ("remove_prompts", ["3", "4"]),
        ),
    ],
    "StatusPatchBuilder": setters("status", set_removed=("removed", True)),
    "StructuredPropertyPatchBuilder": [
        *setters(
            "propertyDefinition",
            set_qualified_name=("qualifiedName", "builders.retention"),
            set_display_name=("displayName", "Retention"),
            set_value_type=("valueType", "urn:li:dataType:datahub.number"),
            set_type_qualifier=("typeQualifier", {"allowedTypes": ["urn:li:entityType:datahub.corpuser"]}),
            set_cardinality=("cardinality", "MULTIPLE"),
            set_description=("description", "In days"),
            set_immutable=("immutable", True),
            set_version=("version", "20260131120000"),
        ),
        scenario(
            "propertyDefinition",
            {
                "allowedValues": [{"value": {"string": "a/b"}}, {"value": {"double": 30.0}}],
                "entityTypes": ["urn:li:entityType:datahub.dataset"],
            },
            *(("add_allowed_value", sdk.PropertyValueClass(value)) for value in ("a/b", 30.0, 30.0)),
            ("add_entity_type", "urn:li:entityType:datahub.dataset"),
        ),
    ],
}


URNS = {
    "ApiPatchBuilder": "urn:li:api:{}",
    "ChartPatchBuilder": "urn:li:chart:(looker,{})",
    "DashboardPatchBuilder": "urn:li:dashboard:(looker,{})",
    "DataJobPatchBuilder": "urn:li:dataJob:(urn:li:dataFlow:(airflow,builders,prod),{})",
    "DataProductPatchBuilder": "urn:li:dataProduct:{}",
    "DatasetPatchBuilder": table("{}"),
    "FormPatchBuilder": "urn:li:form:{}",
    "StatusPatchBuilder": table("{}.status"),
    "StructuredPropertyPatchBuilder": "urn:li:structuredProperty:{}",
}


def without_clocks(value):
    """Leaves out the stamps that the SDK or the writer fills in below an aspect's own fields."""
    if isinstance(value, list):
        return [without_clocks(each) for each in value]
    if not isinstance(value, dict):
        return value
    noise = ("created", "lastModified") if "destinationUrn" in value else ("auditStamp",)
    kept = {name: without_clocks(each) for name, each in value.items() if name not in noise}
    return kept | (
        {"attribution": {"source": value["attribution"]["source"]}} if "attribution" in value else {}
    )


class Case(NamedTuple):
    """A scenario, on an entity of its own."""

    name: str
    builder: type
    urn: str
    scenario: Scenario

    def starting_values(self):
        for urn, kind in ((TIER, "string"), (DAYS, "number")):
            definition = {
                "qualifiedName": urn.rpartition(":")[2],
                "cardinality": "MULTIPLE",
                "entityTypes": [],
            }
            yield propose(
                urn, "propertyDefinition", definition | {"valueType": f"urn:li:dataType:datahub.{kind}"}
            )
        if self.scenario.stored:
            yield propose(self.urn, self.scenario.aspect, self.scenario.stored)

    def patches(self):
        return [patch for call in self.scenario.calls for patch in patches_of(self.builder, self.urn, call)]

    def result_in(self, values):
        """The fields of an entity's values that the scenario has expectations of."""
        return {
            name: without_clocks(values[self.scenario.aspect].get(name)) for name in self.scenario.expected
        }


def cases():
    return [
        Case(f"{name}-{number}-{each.aspect}", builder, URNS[name].format(f"builders.case{number}"), each)
        for name, builder in builders().items()
        for number, each in enumerate(scenarios_of(builder))
    ]
