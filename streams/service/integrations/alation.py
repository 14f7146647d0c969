"""Alation's dataflow calls. Each write is one transaction, and leaves the report of a job that has ended."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from streams.errors import BadRequest, NotFound, Refusal
from streams.model.alation import Dataflow, Path, dataflows_in
from streams.model.metamodel.schema import Json
from streams.model.pipeline.journal import DataflowWrites
from streams.model.pipeline.records import Origin, Proposal
from streams.model.urns.columns import node_id
from streams.rules.entity_state import EntityState
from streams.rules.lineage.items import Edge
from streams.rules.lineage.pipelines import restate_claim
from streams.service.backend import Backend
from streams.service.write.outbox import Outgoing
from streams.service.write.proposals import apply_all, check_proposal
from streams.service.write.transaction import Write, commit
from streams.storage.ports.integrations import Dataflows
from streams.storage.ports.unit_of_work import UnitOfWork
from streams.translate.alation import aspects
from streams.translate.alation.keys import PLATFORM, Data, Source, Sources
from streams.translate.alation.links import links_of
from streams.translate.alation.requests import parse_selection, parse_submission, parse_updates


def get_dataflows(backend: Backend, body: Any, key_field: str | None) -> tuple[list[Dataflow], list[Path]]:
    """Reads the named dataflows, or all, and their paths, as they were submitted."""
    selection = parse_selection(body, key_field)
    with backend.storage.snapshot() as work:
        if not selection.names:
            return work.alation.all_dataflows(), work.alation.all_paths()
        found = work.alation.find_dataflows(ids=selection.ids(), keys=selection.keys())
        return found, work.alation.find_paths(_keys(found))


def create_or_replace(backend: Backend, body: Any, origin: Origin) -> int:
    return _run_job(backend, partial(_create_or_replace, body, _sources(backend)), origin)


def update(backend: Backend, body: Any, origin: Origin) -> int:
    return _run_job(backend, partial(_update, body), origin)


def delete(backend: Backend, body: Any, key_field: str | None, origin: Origin) -> int:
    """Deletes dataflows. One that is not there is listed as `failed`, and does not stop the others."""
    return _run_job(backend, partial(_delete, body, key_field), origin)


def job_report(backend: Backend, job_id: int) -> Json:
    report = backend.storage.run(lambda work: work.alation.find_report(job_id))
    if report is None:
        raise NotFound(f"there is no job with the id {job_id}, or its report has expired")
    return report


class _Stored(NamedTuple):
    """What a call has changed in Alation's tables, and its job's result."""

    result: Json
    saved: Sequence[Dataflow] = ()
    paths: Sequence[Path] = ()
    deleted: Sequence[Dataflow] = ()
    # The paths that touch these keys were deleted, and then these were added.
    cleared: Collection[str] = ()
    added: Sequence[tuple[Path, list[str]]] = ()


def _create_or_replace(body: Any, sources: Sources, store: Dataflows) -> _Stored:
    submission = parse_submission(body, sources)
    given = {it.key: it for it in submission.dataflow_objects}
    named = {key: Dataflow(name) for path in submission.paths for key, name in dataflows_in(path).items()}
    known = _keys(store.find_dataflows(keys=named.keys() | given.keys()))
    # As in Alation, a dataflow that only a path names is made as a placeholder.
    placeholders = [it for key, it in named.items() if key not in known and key not in given]
    saved = store.save_dataflows([*given.values(), *placeholders])
    former = store.delete_paths(given)
    added = [(path, sorted(_touched_by([path], sources))) for path in submission.paths]
    store.add_paths(added)
    result = {
        "response": f"{len(saved)} dataflows and {len(submission.paths)} paths saved",
        "mapping": [_mapped(it, replaced=it.key in known) for it in saved],
    }
    return _Stored(result, saved, [*former, *submission.paths], cleared=given, added=added)


def _update(body: Any, store: Dataflows) -> _Stored:
    updates = parse_updates(body)
    selection = parse_selection([it.id for it in updates], "id")
    found = {it.id: it for it in store.find_dataflows(ids=selection.ids())}
    for each in updates:
        if each.id not in found:
            raise BadRequest(f"there is no dataflow with the id {each.id}")
        found[each.id] = each.applied_to(found[each.id])
    saved = store.save_dataflows(list(found.values()))
    mapping = [_mapped(it, replaced=True) for it in saved]
    return _Stored({"response": f"{len(saved)} dataflows updated", "mapping": mapping}, saved)


def _delete(body: Any, key_field: str | None, store: Dataflows) -> _Stored:
    selection = parse_selection(body, key_field)
    found = store.find_dataflows(ids=selection.ids(), keys=selection.keys())
    store.delete_dataflows(_keys(found))
    former = store.delete_paths(_keys(found))
    result = {
        "response": f"{len(found)} dataflows deleted",
        "mapping": [_mapped(it, impacted_dfos=_sharing_a_path(it, former)) for it in found],
        "failed": selection.missing_from(found),
    }
    return _Stored(result, paths=former, deleted=found, cleared=_keys(found))


def _run_job(backend: Backend, call: Callable[[Dataflows], _Stored], origin: Origin) -> int:
    try:
        return commit(backend, _Job(call, _sources(backend), origin))
    except (BadRequest, Refusal) as error:
        report = {"status": "failed", "msg": f"Nothing was changed: {error}", "result": [str(error)]}
        return backend.storage.run(lambda work: work.alation.add_report(report))


@dataclass
class _Job(Write[int]):
    """Makes a call, and derives afresh, from all their paths, the jobs and datasets that it has touched."""

    call: Callable[[Dataflows], _Stored]
    sources: Sources
    origin: Origin

    def claim(self, work: UnitOfWork) -> set[str]:
        work.alation.lock()
        self._stored = stored = self.call(work.alation)
        changed = links_of(stored.paths, self.sources)
        dataflows = work.alation.find_dataflows(keys=_keys(stored.saved) | changed.jobs.keys())
        paths = work.alation.find_paths(_keys(dataflows) | changed.direct.keys())
        links = links_of(paths, self.sources)
        self._jobs = aspects.of_dataflows(dataflows, paths, links)
        self._jobs += (it for gone in stored.deleted for it in aspects.of_deleted(gone))
        self._datasets = {it.dataset: it for it in sorted(changed.data & links.data, key=lambda it: it.name)}
        self._direct = {urn: links.direct[urn] for urn in changed.direct}
        return {*self._datasets, *self._direct, *(it.urn or "" for it in self._jobs)}

    def decide(self, work: UnitOfWork, state: EntityState) -> int:
        new = [data for urn, data in self._datasets.items() if not state.exists(urn)]
        proposals = [it for data in new for it in aspects.of_new_dataset(data)] + self._jobs
        for urn, links in self._direct.items():
            proposals += aspects.of_direct_links(urn, links, state.value(urn, "upstreamLineage"))
        _apply(state, proposals, self.origin)
        for urn, links in self._direct.items():
            # A patch says nothing of the links that a connector asserts too.
            restate_claim(state, urn, "upstreamLineage", PLATFORM, _among(links), self.origin)
        result = self._stored.result
        self._report = {"status": "successful", "msg": result["response"], "result": [result]}
        return work.alation.add_report(self._report)

    def save(self, work: UnitOfWork, decided: int, outgoing: Outgoing) -> None:
        it = self._stored
        outgoing.redo.dataflows = DataflowWrites(
            list(it.saved), list(_keys(it.deleted)), list(it.cleared), list(it.added), decided, self._report
        )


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
