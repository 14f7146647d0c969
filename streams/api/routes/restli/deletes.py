"""Rest.li's deletes, reference clean-up, runs and rollback."""

from typing import Annotated

from fastapi import APIRouter
from orjson import Fragment

from streams.api.datahub import targets
from streams.api.http.authentication import Deleter, LimitedDeleter, Reader
from streams.api.http.inputs import Count, Message, Millis, Offset, Services, Text, body_as
from streams.api.http.replies import JsonReply
from streams.model.metamodel.schema import Json
from streams.model.privileges import Privilege
from streams.service.lifecycle import runs
from streams.service.lifecycle.delete import delete_aspect, hard_delete
from streams.service.lifecycle.references import delete_references
from streams.service.lifecycle.rollback import Mode, rollback
from streams.service.write.accept import origin_of

router = APIRouter()


class DeleteRequest(Message):
    urn: str
    aspect_name: str | None = None
    start_time_millis: Millis | None = None
    end_time_millis: Millis | None = None


class ReferencesRequest(Message):
    urn: str
    dry_run: bool = False


class RunsRequest(Message):
    page_offset: Offset = 0
    page_size: Count = 100
    include_soft: bool = False


class RunRequest(Message):
    run_id: Text
    start: Offset = 0
    count: Count = 100
    include_soft: bool = False
    include_aspect: bool = False


class RollbackRequest(Message):
    run_id: Text
    dry_run: bool = False
    safe: bool | None = None
    hard_delete: bool = False  # the older way to say that it is not safe


@router.post("/entities?action=delete")
def delete(
    backend: Services, caller: LimitedDeleter, body: Annotated[DeleteRequest, body_as(DeleteRequest)]
) -> JsonReply:
    urn, spec = targets.entity(backend.model, caller, Privilege.DELETE, body.urn)
    aspect = None if body.aspect_name is None else targets.aspect(spec, body.aspect_name).name
    start, end = body.start_time_millis, body.end_time_millis
    if aspect is None and start is None and end is None:
        done = hard_delete(backend, [urn], origin_of(caller))
    else:
        done = delete_aspect(backend, [urn], aspect, origin_of(caller), start=start, end=end)
    return JsonReply({"value": {"urn": urn, "rows": done.rows, "timeseriesRows": done.timeseries_rows}})


@router.post("/entities?action=deleteReferences")
def clean_references(
    backend: Services, caller: Deleter, body: Annotated[ReferencesRequest, body_as(ReferencesRequest)]
) -> JsonReply:
    urn, _ = targets.entity(backend.model, caller, Privilege.DELETE, body.urn)
    done = delete_references(backend, urn, origin_of(caller), dry_run=body.dry_run)
    related = [
        {"relationship": each.relationship, "entity": each.entity, "aspect": each.aspect}
        for each in done.related
    ]
    return JsonReply({"value": {"total": done.total, "relatedAspects": related, "kept": done.kept}})


@router.post("/runs?action=list")
def list_runs(backend: Services, _: Reader, body: Annotated[RunsRequest, body_as(RunsRequest)]) -> JsonReply:
    found = runs.list_runs(backend, body.page_offset, body.page_size, include_soft=body.include_soft)
    return JsonReply(
        {"value": [{"runId": run.run_id, "rows": run.rows, "timestamp": run.timestamp} for run in found]}
    )


@router.post("/runs?action=describe")
def describe_run(backend: Services, _: Reader, body: Annotated[RunRequest, body_as(RunRequest)]) -> JsonReply:
    rows = runs.describe_run(backend, body.run_id, body.start, body.count, include_soft=body.include_soft)
    return JsonReply({"value": [_summary(row, body.include_aspect) for row in rows]})


@router.post("/runs?action=rollback")
def roll_back(
    backend: Services, caller: Deleter, body: Annotated[RollbackRequest, body_as(RollbackRequest)]
) -> JsonReply:
    hard = body.hard_delete if body.safe is None else not body.safe
    mode = Mode.HARD if hard else Mode.SOFT
    done = rollback(backend, body.run_id, origin_of(caller), dry_run=body.dry_run, mode=mode)
    report = {
        "aspectsReverted": done.aspects_reverted,
        "aspectsAffected": done.aspects_affected,
        "entitiesAffected": done.entities_affected,
        "entitiesDeleted": done.entities_deleted,
        "unsafeEntitiesCount": done.unsafe_entities_count,
        "unsafeEntities": [{"urn": urn} for urn in done.unsafe_entities],
        # The client hides a row of another run id, as a submission's rows would be.
        "aspectRowSummaries": [_summary(row) | {"runId": body.run_id} for row in done.rows],
    }
    return JsonReply({"value": report})


def _summary(row: runs.RunAspect, with_value: bool = False) -> Json:
    return {
        "runId": row.run_id,
        "urn": row.urn,
        "aspectName": row.aspect,
        "timestamp": row.timestamp,
        "version": row.version,
        "keyAspect": row.is_key,
        **({"aspect": Fragment(row.json)} if with_value else {}),
    }
