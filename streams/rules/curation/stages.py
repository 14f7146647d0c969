"""Puts an entity in a lifecycle stage, if the stage's definition allows that."""

from functools import partial

from streams.model.curation import Now, SetFields
from streams.model.text import quoted
from streams.model.urns.urn import entity_type_of
from streams.rules.curation.changes import Changes, refusal
from streams.rules.curation.values import with_fields

# In a list of the stages that may come before, this stands for none.
_NO_STAGE = "urn:li:lifecycleStageType:__NONE__"


def set_stage(changes: Changes, urn: str, stage: str | None) -> None:
    current = changes.value(urn, "status").get("lifecycleStage", _NO_STAGE)
    if stage is not None and stage != current:
        changes.require_named(stage, "lifecycleStageType")
        info, entity_type = changes.value(stage, "lifecycleStageTypeInfo"), entity_type_of(urn)
        if entity_type not in info.get("entityTypes", [entity_type]):
            raise refusal(f"the stage {quoted(stage)} does not apply to a {entity_type}")
        if current not in info.get("transitionPolicy", {}).get("allowedPreviousStages", [current]):
            before = "having no stage" if current == _NO_STAGE else quoted(current)
            raise refusal(f"the stage {quoted(stage)} cannot follow {before}")
    edit = SetFields("status", {"lifecycleStage": stage, "lifecycleLastUpdated": Now.STAMP})
    changes.change(urn, "status", partial(with_fields, edit, changes.stamp))
