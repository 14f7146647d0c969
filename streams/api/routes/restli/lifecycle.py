"""Rest.li's deletes, truncation, reference clean-up, runs, rollback and repair of the indexes."""

from fastapi import APIRouter
from orjson import Fragment

from streams.api.datahub import targets
from streams.api.http.inputs import BodyAs, Count, Message, Millis, Offset, Text
from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import Admin, Deleter, LimitedDeleter, Reader
from streams.model.metamodel.schema import Json
from streams.model.pipeline.runs import RunAspect
from streams.model.privileges import Privilege
from streams.service.lifecycle.rollback import Mode

router = APIRouter()


class DeleteRequest(Message):
    urn: str
    aspect_name: str | None = None
    start_time_millis: Millis | None = None
    end_time_millis: Millis | None = None


class TruncateRequest(Message):
    entity_type: str
    aspect: str
    end_time_millis: Millis
    dry_run: bool = True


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


class RestoreRequest(Message):
    urn: Text | None = None
    urn_like: Text | None = None


@router.post("/entities?action=delete")
def delete(services: LimitedDeleter, body: BodyAs[DeleteRequest]) -> JsonReply:
    """Hard-deletes an entity, or only one aspect or the points in a range of time."""
    urn, spec = targets.entity(services, Privilege.DELETE, body.urn)
    aspect = None if body.aspect_name is None else targets.aspect(spec, body.aspect_name).name
    start, end = body.start_time_millis, body.end_time_millis
    if aspect is None and start is None and end is None:
        done = services.hard_delete(urn)
    else:
        done = services.delete_aspect(urn, aspect, start, end)
    return JsonReply({"value": {"urn": urn, "rows": done.rows, "timeseriesRows": done.timeseries_rows}})


@router.post("/operations?action=truncateTimeseriesAspect")
def truncate_timeseries(services: Deleter, body: BodyAs[TruncateRequest]) -> JsonReply:
    """Deletes an aspect's points up to a time, from every entity of a type. `dryRun` is true by default."""
    spec = services.model.entity_named(body.entity_type)
    done = services.truncate(spec.name, targets.aspect(spec, body.aspect), body.end_time_millis, body.dry_run)
    # datahub-gc reads the first two numbers, and looks for "out of" and "This was a dry run".
    rows = f"{done.deleted} out of {done.total} rows"
    said = f"Delete {rows}. This was a dry run: send dryRun as false to delete them."
    return JsonReply({"value": said if body.dry_run else f"Deleted {rows}."})


@router.post("/entities?action=deleteReferences")
def clean_references(services: Deleter, body: BodyAs[ReferencesRequest]) -> JsonReply:
    """Takes a URN out of the aspects that mention it."""
    urn, _ = targets.entity(services, Privilege.DELETE, body.urn)
    done = services.delete_references(urn, body.dry_run)
    related = [
        {"relationship": each.relationship, "entity": each.entity, "aspect": each.aspect}
        for each in done.related
    ]
    return JsonReply({"value": {"total": done.total, "relatedAspects": related, "kept": done.kept}})


@router.post("/runs?action=list")
def list_runs(services: Reader, body: BodyAs[RunsRequest]) -> JsonReply:
    """Lists ingestion runs, newest first."""
    found = services.list_runs(body.page_offset, body.page_size, include_soft=body.include_soft)
    return JsonReply(
        {"value": [{"runId": run.run_id, "rows": run.rows, "timestamp": run.timestamp} for run in found]}
    )


@router.post("/runs?action=describe")
def describe_run(services: Reader, body: BodyAs[RunRequest]) -> JsonReply:
    """Lists the current aspects that a run wrote."""
    rows = services.describe_run(body.run_id, body.start, body.count, include_soft=body.include_soft)
    return JsonReply({"value": [_summary(row, body.include_aspect) for row in rows]})


@router.post("/runs?action=rollback")
def roll_back(services: Deleter, body: BodyAs[RollbackRequest]) -> JsonReply:
    """Undoes a run."""
    hard = body.hard_delete if body.safe is None else not body.safe
    done = services.rollback(body.run_id, Mode.HARD if hard else Mode.SOFT, body.dry_run)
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


@router.post("/aspects?action=restoreIndices")
@router.post("/operations?action=restoreIndices")
def restore_indices(services: Admin, body: BodyAs[RestoreRequest]) -> JsonReply:
    """Repairs the indexes for one URN, for those like a pattern, or for all."""
    repaired = services.repair_indexes(None if body.urn is None else [body.urn], body.urn_like)
    return JsonReply({"value": f"repaired {repaired} differences between the indexes and the store"})


def _summary(row: RunAspect, with_value: bool = False) -> Json:
    return {
        "runId": row.run_id,
        "urn": row.urn,
        "aspectName": row.aspect,
        "timestamp": row.timestamp,
        "version": row.version,
        "keyAspect": row.is_key,
        **({"aspect": Fragment(row.json)} if with_value else {}),
    }
