"""Merges an event into the state, and proposes the aspects of each entity whose state it changed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct

from streams.model.records import ChangeType, Proposal, propose
from streams.model.schema import Json
from streams.model.urn import parse_urn
from streams.model.validation import parse_payload
from streams.translate.openlineage import aspects, facets
from streams.translate.openlineage.events import Job
from streams.translate.openlineage.names import (
    Options,
    job_urn,
    orchestrator_of,
    run_key,
    run_of_key,
    run_urn,
    split_job_name,
)
from streams.translate.openlineage.reports import Report
from streams.translate.openlineage.state import (
    KEPT_RUNS_OF_FOLDER,
    EntityState,
    Facts,
    Generation,
    Lineage,
    Memory,
    Point,
    RunState,
    fact,
    facts_at,
    fingerprint,
    merge_facts,
)

PIPELINE = "openlineage"
# A connector reads these from the source itself, and knows them better than a passing job does.
YIELDING_ASPECTS = ("schemaMetadata", "datasetProperties")

_METADATA = {"pipelineName": PIPELINE}


class Translation(Struct):
    proposals: list[Proposal] = []
    # Points that this event shows to be wrong, such as the success of a run that failed.
    retracted: list[Proposal] = []


def prepare(reports: Sequence[Report], memory: Memory, options: Options) -> None:
    """Asks at once for the states that these events name, so that `translate` seldom has to."""
    urns: set[str] = set()
    for report in reports:
        event = report.event
        urns |= report.datasets.keys() | report.lineage.datasets()
        if event.job:
            job = job_urn(orchestrator_of(event, event.job, options)[1], event.job, options)
            urns |= {job, _flow_of(job), *([run_key(event.run, event.job)] if event.run else [])}
    memory.need(urns)


def translate(report: Report, memory: Memory, options: Options) -> Translation:
    """A repeated event changes no state, and so proposes nothing."""
    return _Translator(report, memory, options).translate()


class _Translator:
    def __init__(self, report: Report, memory: Memory, options: Options) -> None:
        self._report, self._event, self._time = report, report.event, report.event.time
        self._memory, self._options = memory, options
        self._result = Translation()
        run, job = self._event.run, self._event.job
        self._run = run_key(run, job) if run and job else ""

    def translate(self) -> Translation:
        moved = [urn for urn, values in self._report.datasets.items() if self._merge_dataset(urn, values)]
        if self._event.job and self._run:
            self._merge_run(self._event.job)
        elif self._event.job:
            urn = self._job_urn(self._event.job)
            self._merge_job(
                urn, self._event.job, str(self._time), Generation(self._time, self._report.lineage)
            )
        for folder in moved:
            self._correct_users_of(folder)
        return self._result

    def _merge_dataset(self, urn: str, values: Json) -> bool:
        """True if it is a folder whose table has just become known."""
        before = self._resolve(urn)
        facts = facts_at(self._time, values)
        if "table" in values or before != urn:
            folder = self._memory.entity(urn)
            folder.note(self._time, facts)
            facts = {name: value for name, value in folder.facts.items() if name != "table"}
        self._describe_dataset(self._resolve(urn), facts)
        return self._resolve(urn) != before

    def _describe_dataset(self, urn: str, facts: Facts) -> None:
        dataset = self._memory.entity(urn)
        before, labels = fingerprint(dataset), aspects.labels(dataset)
        dataset.note(self._time, facts)
        if fingerprint(dataset) != before and self._options.datasets:
            self._propose(urn, aspects.of_dataset(urn, dataset, self._options))
            self._patch_labels(urn, labels, dataset)

    def _merge_run(self, job: Job) -> None:
        run = self._memory.run(self._run)
        before = fingerprint(run)
        run.note(self._event.event_type, self._time)
        run.lineage |= self._report.lineage
        merge_facts(run.facts, facts_at(self._time, facets.of_run(self._event, job) | self._report.measures))
        parent = fact(run.facts, "parent")
        generation = run_urn(parent) if parent else self._run
        self._name_job_of(run, job, generation)
        self._merge_job(run.job, job, generation, Generation(run.first or 0, run.lineage))
        if fingerprint(run) != before:
            self._propose_run(self._run, run)

    def _name_job_of(self, run: RunState, job: Job, generation: str) -> None:
        """Not every event names its engine, and the one that does may come late."""
        orchestrator = orchestrator_of(self._event, job, self._options)
        if orchestrator <= run.orchestrator:
            return
        former, run.job, run.orchestrator = run.job, self._job_urn(job), orchestrator
        if former and former != run.job:
            self._withdraw(former, run.job, generation)

    def _withdraw(self, former: str, job: str, generation: str) -> None:
        """Takes a run from the job that it was filed under while its engine was unknown."""
        state = self._memory.entity(former)
        if held := {generation, self._run} & state.generations.keys():
            state.generations = {name: kept for name, kept in state.generations.items() if name not in held}
            self._propose_lineage(former, state.lineage())
        for old, new in ((former, job), (_flow_of(former), _flow_of(job))):
            if old != new and (state := self._memory.entity(old)).only_run == self._run:
                self._memory.entity(new).note(state.first or self._time, state.facts)
                self._propose(old, {"status": {"removed": True}})

    def _merge_job(self, urn: str, job: Job, name: str, generation: Generation) -> None:
        flow_values = facets.of_flow(self._event) | {"name": split_job_name(job.name)[0]}
        with self._updating(_flow_of(urn), aspects.of_flow) as flow:
            flow.note(self._time, facts_at(self._time, flow_values))
        with self._updating(urn, self._job_aspects) as state:
            state.note(self._time, facts_at(self._time, facets.of_job(self._event, job)))
            if name != self._run:
                state.generations.pop(self._run, None)  # its earlier events may have lacked the parent
            if generation.lineage:
                state.add(name, generation)
        for folder in map(self._memory.entity, self._report.folders):
            folder.jobs.add(urn)
            if self._run and self._run not in folder.runs:
                folder.runs = [*folder.runs, self._run][-KEPT_RUNS_OF_FOLDER:]

    @contextmanager
    def _updating(self, urn: str, describe: aspects.Describe) -> Iterator[EntityState]:
        state = self._memory.entity(urn)
        before, labels = fingerprint(state), aspects.labels(state)
        state.note_run(self._run)
        yield state
        if fingerprint(state) != before:
            self._propose(urn, describe(urn, state))
            self._patch_labels(urn, labels, state)

    def _job_aspects(self, urn: str, job: EntityState) -> aspects.Aspects:
        lineage = job.lineage()
        return aspects.of_job(urn, job) | (
            {"dataJobInputOutput": self._input_output(lineage)} if lineage else {}
        )

    def _correct_users_of(self, urn: str) -> None:
        folder = self._memory.entity(urn)
        self._memory.need([*folder.jobs, *folder.runs])
        for job in sorted(folder.jobs):
            if urn in (lineage := self._memory.entity(job).lineage()).datasets():
                self._propose_lineage(job, lineage)
        for key in folder.runs:
            if (run := self._memory.run(key)).job:  # it may have been forgotten since
                self._propose_run(key, run)

    def _propose_lineage(self, job: str, lineage: Lineage) -> None:
        self._propose(job, {"dataJobInputOutput": self._input_output(lineage)})

    def _input_output(self, lineage: Lineage) -> Json:
        self._memory.need(lineage.datasets())
        return aspects.input_output(lineage, self._resolve, self._options)

    def _propose_run(self, key: str, run: RunState) -> None:
        urn = run_of_key(key)
        if not self._options.micro_batch_runs and _is_plain_micro_batch(run) and not run.points:
            return
        self._memory.need(run.lineage.datasets())
        self._propose(urn, aspects.of_run(urn, run, self._resolve))
        points = list(aspects.run_events(urn, run))
        if self._options.datasets:
            points += aspects.measures(urn, run, self._resolve)
        self._result.retracted += [_proposal_of(point) for point in run.points if point not in points]
        self._result.proposals += [_proposal_of(point) for point in points if point not in run.points]
        run.points = points

    def _patch_labels(self, urn: str, before: dict[str, list[str]], state: EntityState) -> None:
        for name, patch in aspects.label_patches(before, aspects.labels(state)):
            self._result.proposals.append(propose(urn, name, patch, ChangeType.PATCH, _METADATA))

    def _propose(self, urn: str, values: aspects.Aspects) -> None:
        self._result.proposals += [propose(urn, *each, system_metadata=_METADATA) for each in values.items()]

    def _job_urn(self, job: Job) -> str:
        return job_urn(orchestrator_of(self._event, job, self._options)[1], job, self._options)

    def _resolve(self, dataset: str) -> str:
        return str(fact(self._memory.entity(dataset).facts, "table", dataset))


def _proposal_of(point: Point) -> Proposal:
    return propose(point.urn, point.aspect, parse_payload(point.json.encode()), system_metadata=_METADATA)


def _flow_of(job: str) -> str:
    return parse_urn(job).parts[0]


def _is_plain_micro_batch(run: RunState) -> bool:
    failed = run.ending is not None and run.ending[2] != "COMPLETE"
    return "streaming" in run.facts and "parent" in run.facts and not failed
