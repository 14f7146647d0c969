"""The rule of each aspect that has one. A rule returns a new value or None, or raises `Refusal`."""

from collections.abc import Callable

from streams.model.metamodel.schema import Json
from streams.projections.health.subjects import SUBJECTS_IN
from streams.rules.aspects.domains import reconcile_domains
from streams.rules.aspects.execution import keep_final_result
from streams.rules.aspects.field_paths import check_field_paths
from streams.rules.aspects.ownership import index_owner_types
from streams.rules.aspects.property_definitions import check_definition, check_settings
from streams.rules.aspects.property_values import check_assignments
from streams.rules.derived.health import check_subjects
from streams.rules.derived.products import check_assets
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.merge import merge_lineage
from streams.rules.lineage.siblings import keep_dbt_siblings
from streams.rules.proposals.draft import Draft

RULES: dict[str, Callable[[Draft], Json | None]] = {
    **dict.fromkeys(LINEAGE_FIELDS, merge_lineage),
    **dict.fromkeys(SUBJECTS_IN.values(), check_subjects),
    "dataHubExecutionRequestResult": keep_final_result,
    "dataProductProperties": check_assets,
    "domains": reconcile_domains,
    "editableSchemaMetadata": check_field_paths,
    "ownership": index_owner_types,
    "propertyDefinition": check_definition,
    "schemaMetadata": check_field_paths,
    "siblings": keep_dbt_siblings,
    "structuredProperties": check_assignments,
    "structuredPropertySettings": check_settings,
}
