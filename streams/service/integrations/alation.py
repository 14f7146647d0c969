"""Alation's dataflow calls. Each write is one transaction, and leaves the report of a job that has ended."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from streams.errors import BadRequest, NotFound, Refusal
from streams.model.alation import Dataflow, Path, dataflows_in
from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import Origin, Proposal
from streams.model.urns.columns import node_id
from streams.rules.entity_state import EntityState
from streams.rules.lineage.items import Edge
from streams.rules.lineage.pipelines import restate_claim
from streams.service.backend import Backend
from streams.service.pipeline import relay
from streams.service.write.transaction import apply_all, check_proposal, edit_in
from streams.storage.postgres.database import Tx
from streams.storage.postgres.integrations import alation as store
from streams.translate.alation import aspects
from streams.translate.alation.keys import PLATFORM, Data, Source, Sources
from streams.translate.alation.links import links_of
from streams.translate.alation.requests import parse_selection, parse_submission, parse_updates


def get_dataflows(backend: Backend, body: Any, key_field: str | None) -> tuple[list[Dataflow], list[Path]]:
    """As they were submitted. Naming none gives all."""
    selection = parse_selection(body, key_field)
    with backend.db.snapshot() as tx:
        if not selection.names:
            return store.all_dataflows(tx), store.all_paths(tx)
        found = store.find_dataflows(tx, ids=selection.ids(), keys=selection.keys())
        return found, store.find_paths(tx, _keys(found))


def create_or_replace(backend: Backend, body: Any, origin: Origin) -> int:
    def work(tx: Tx) -> Json:
        sources = _sources(backend)
        submission = parse_submission(body, sources)
        given = {it.key: it for it in submission.dataflow_objects}
        named = {key: Dataflow(name) for path in submission.paths for key, name in dataflows_in(path).items()}
        known = _keys(store.find_dataflows(tx, keys=named.keys() | given.keys()))
        # As in Alation, a dataflow that only a path names is made as a placeholder.
        placeholders = [it for key, it in named.items() if key not in known and key not in given]
        saved = store.save_dataflows(tx, [*given.values(), *placeholders])
        former = store.delete_paths(tx, given)
        store.add_paths(tx, [(path, _touched_by([path], sources)) for path in submission.paths])
        _derive(backend, tx, saved, [*former, *submission.paths], origin)
        mapping = [_mapped(it, replaced=it.key in known) for it in saved]
        return {
            "response": f"{len(saved)} dataflows and {len(submission.paths)} paths saved",
            "mapping": mapping,
        }

    return _run_job(backend, work)


def update(backend: Backend, body: Any, origin: Origin) -> int:
    def work(tx: Tx) -> Json:
        updates = parse_updates(body)
        selection = parse_selection([it.id for it in updates], "id")
        found = {it.id: it for it in store.find_dataflows(tx, ids=selection.ids())}
        for each in updates:
            if each.id not in found:
                raise BadRequest(f"there is no dataflow with the id {each.id}")
            found[each.id] = each.applied_to(found[each.id])
        saved = store.save_dataflows(tx, list(found.values()))
        _derive(backend, tx, saved, [], origin)
        return {
            "response": f"{len(saved)} dataflows updated",
            "mapping": [_mapped(it, replaced=True) for it in saved],
        }

    return _run_job(backend, work)


def delete(backend: Backend, body: Any, key_field: str | None, origin: Origin) -> int:
    """One that is not there is listed as `failed`, and does not stop the others."""

    def work(tx: Tx) -> Json:
        selection = parse_selection(body, key_field)
        found = store.find_dataflows(tx, ids=selection.ids(), keys=selection.keys())
        store.delete_dataflows(tx, _keys(found))
        former = store.delete_paths(tx, _keys(found))
        _derive(backend, tx, [], former, origin, deleted=found)
        return {
            "response": f"{len(found)} dataflows deleted",
            "mapping": [_mapped(it, impacted_dfos=_sharing_a_path(it, former)) for it in found],
            "failed": selection.missing_from(found),
        }

    return _run_job(backend, work)


def job_report(backend: Backend, job_id: int) -> Json:
    report = backend.db.run(lambda tx: store.find_report(tx, job_id))
    if report is None:
        raise NotFound(f"there is no job with the id {job_id}, or its report has expired")
    return report


def _run_job(backend: Backend, work: Callable[[Tx], Json]) -> int:
    def run(tx: Tx) -> int:
        store.lock(tx)
        try:
            with tx.transaction():
                result = work(tx)
            report = {"status": "successful", "msg": result["response"], "result": [result]}
        except (BadRequest, Refusal) as error:
            report = {"status": "failed", "msg": f"Nothing was changed: {error}", "result": [str(error)]}
        return store.add_report(tx, report)

    relay.prepare(backend)
    job_id = backend.db.run(run)
    relay.wake()
    return job_id


def _derive(
    backend: Backend,
    tx: Tx,
    saved: Sequence[Dataflow],
    changed_paths: Sequence[Path],
    origin: Origin,
    deleted: Sequence[Dataflow] = (),
) -> None:
    """Works out afresh, from all their paths, the jobs and datasets that a change has touched."""
    sources = _sources(backend)
    changed = links_of(changed_paths, sources)
    dataflows = store.find_dataflows(tx, keys=_keys(saved) | changed.jobs.keys())
    paths = store.find_paths(tx, _keys(dataflows) | changed.direct.keys())
    links = links_of(paths, sources)
    jobs = aspects.of_dataflows(dataflows, paths, links) + [
        it for gone in deleted for it in aspects.of_deleted(gone)
    ]
    datasets = {data.dataset: data for data in sorted(changed.data & links.data, key=lambda data: data.name)}

    def work(state: EntityState) -> None:
        new = [data for urn, data in datasets.items() if not state.exists(urn)]
        proposals = [it for data in new for it in aspects.of_new_dataset(data)] + jobs
        for urn in changed.direct:
            stored = state.aspect(urn, "upstreamLineage")
            proposals += aspects.of_direct_links(urn, links.direct[urn], stored.value() if stored else {})
        _apply(state, proposals, origin)
        for urn in changed.direct:
            # A patch says nothing of the links that a connector asserts too.
            restate_claim(state, urn, "upstreamLineage", PLATFORM, _among(links.direct[urn]), origin)

    edit_in(backend, tx, {*datasets, *changed.direct, *(it.urn or "" for it in jobs)}, work)


def _among(links: Collection[tuple[Data, Data]]) -> Callable[[Edge], bool]:
    ends = {(source.dataset, None) for source, _ in links} | {
        (node_id(source.column), node_id(target.column))
        for source, target in links
        if source.column and target.column
    }
    return lambda edge: (edge.other, edge.column) in ends


def _apply(state: EntityState, proposals: Sequence[Proposal], origin: Origin) -> None:
    for outcome in apply_all(state, [(check_proposal(state.model, it), origin) for it in proposals]):
        if outcome.refusal:
            raise outcome.refusal


def _touched_by(paths: Sequence[Path], sources: Sources) -> set[str]:
    links = links_of(paths, sources)
    return links.jobs.keys() | links.direct.keys()


def _sharing_a_path(dataflow: Dataflow, paths: Sequence[Path]) -> list[str]:
    shared = [named for named in map(dataflows_in, paths) if dataflow.key in named]
    return sorted({name for named in shared for key, name in named.items() if key != dataflow.key})


def _mapped(dataflow: Dataflow, **more: object) -> Json:
    return {"id": dataflow.id, "external_id": dataflow.external_id, **more}


def _keys(dataflows: Collection[Dataflow]) -> set[str]:
    return {dataflow.key for dataflow in dataflows}


def _sources(backend: Backend) -> Sources:
    databases, filesystems = (
        {str(number): Source(**source.model_dump()) for number, source in configured.items()}
        for configured in (backend.settings.alation_sources, backend.settings.alation_filesystems)
    )
    return Sources(databases, filesystems)
