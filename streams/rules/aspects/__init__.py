"""DataHub's special rules for particular aspects. They judge a patched value as they judge a whole one."""

from streams.rules.aspects.domains import reconcile_domains
from streams.rules.aspects.execution import keep_final_result
from streams.rules.aspects.field_paths import check_field_paths
from streams.rules.aspects.ownership import index_owner_types
from streams.rules.aspects.property_definitions import check_definition, check_settings
from streams.rules.aspects.property_values import check_assignments
from streams.rules.lineage.items import LINEAGE_FIELDS
from streams.rules.lineage.merge import merge_lineage
from streams.rules.lineage.siblings import keep_dbt_siblings
from streams.rules.proposals.draft import Rule

RULES: dict[str, tuple[Rule, ...]] = {
    **dict.fromkeys(LINEAGE_FIELDS, (merge_lineage,)),
    "dataHubExecutionRequestResult": (keep_final_result,),
    "domains": (reconcile_domains,),
    "editableSchemaMetadata": (check_field_paths,),
    "ownership": (index_owner_types,),
    "propertyDefinition": (check_definition,),
    "schemaMetadata": (check_field_paths,),
    "siblings": (keep_dbt_siblings,),
    "structuredProperties": (check_assignments,),
    "structuredPropertySettings": (check_settings,),
    "upstreamLineage": (merge_lineage,),
}
