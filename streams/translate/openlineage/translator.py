"""Merges an event into the state, and proposes the aspects of each entity whose state it changed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from streams.model.metamodel.schema import Json
from streams.model.urns.urn import parse_urn
from streams.translate.openlineage import aspects, facets
from streams.translate.openlineage.datasets import Datasets
from streams.translate.openlineage.events import Job
from streams.translate.openlineage.facts import Facts, fact, facts_at, merge_facts
from streams.translate.openlineage.generations import Generation
from streams.translate.openlineage.lifecycle import Change, Kind, stated_kinds
from streams.translate.openlineage.lineage import Lineage
from streams.translate.openlineage.names import (
    Options,
    is_run_key,
    job_urn,
    orchestrator_of,
    run_key,
    run_of_key,
    run_urn,
    split_job_name,
)
from streams.translate.openlineage.proposals import Translation
from streams.translate.openlineage.reports import Report
from streams.translate.openlineage.state import KEPT_RUNS_OF_FOLDER, AssetState, RunState, StateCache


def prepare(reports: Sequence[Report], states: StateCache, options: Options) -> None:
    """Loads at once the states that these events name, so that `translate` seldom has to."""
    urns: set[str] = set()
    for report in reports:
        event = report.event
        urns |= report.datasets.keys() | report.lineage.datasets()
        urns |= report.old_names
        if event.job:
            job = job_urn(orchestrator_of(event, event.job, options)[1], event.job, options)
            urns |= {job, _flow_of(job), *([run_key(event.run, event.job)] if event.run else [])}
    states.need(urns)


def translate(report: Report, states: StateCache, options: Options) -> Translation:
    """Merges one event, and returns its proposals. A repeated event changes no state, and gives none."""
    return _Translator(report, states, options).translate()


class _Translator:
    def __init__(self, report: Report, states: StateCache, options: Options) -> None:
        self._report, self._event, self._time = report, report.event, report.event.time
        self._states, self._options = states, options
        self._result = Translation()
        self._datasets = Datasets(self._time, states, options, self._result)
        run, job = self._event.run, self._event.job
        self._run = run_key(run, job) if run and job else ""

    def translate(self) -> Translation:
        job, report = self._event.job, self._report
        renamed = self._tables_before_renaming()
        changed = [urn for urn, values in report.datasets.items() if self._datasets.merge(urn, values)]
        lifecycle = facts_at(self._time, report.lifecycle | renamed)
        if job and self._run:
            self._merge_run(job, lifecycle)
        else:
            kinds = stated_kinds(lifecycle, self._datasets.resolve)
            for urn, kind in kinds.items():
                self._datasets.record(f"{self._time} {kind}", {urn: Change(self._time, kind)})
            if job:
                generation = Generation(self._time, report.lineage, 0)
                self._merge_job(self._job_urn(job), job, str(self._time), generation)
        for urn in changed:
            self._redo_lineage_of(urn)
        return self._result

    def _tables_before_renaming(self) -> Json:
        """Drops the former table of a folder that stays in place while its table is renamed."""
        values = {}
        for folder in self._report.old_names & self._report.datasets.keys():
            facts, table = self._states.entity(folder).facts, self._report.datasets[folder].get("table")
            if table and (former := fact(facts, "table", table)) != table and facts["table"][0] <= self._time:
                values[facets.LIFECYCLE + former] = (-1, Kind.DROP, None)
        return values

    def _merge_run(self, job: Job, lifecycle: Facts) -> None:
        run, resolve = self._states.run(self._run), self._datasets.resolve
        self._states.need(run.lineage.datasets())
        before = run.snapshot()
        run.note(self._event.event_type, self._time)
        run.lineage |= self._report.lineage
        merge_facts(run.facts, facts_at(self._time, facets.of_run(self._event, job) | self._report.measures))
        merge_facts(run.facts, lifecycle)
        self._datasets.record(self._run, dict.fromkeys(before.changes(resolve)) | run.changes(resolve))
        parent = fact(run.facts, "parent")
        generation = run_urn(parent) if parent else self._run
        self._assign_job(run, job, generation)
        self._merge_job(run.job, job, generation, run.as_generation(self._run))
        if run != before:
            self._propose_run(self._run, run)

    def _assign_job(self, run: RunState, job: Job, generation: str) -> None:
        """Sets the run's job. Its URN holds the engine's name, which only a late event may give."""
        orchestrator = orchestrator_of(self._event, job, self._options)
        if orchestrator <= run.orchestrator:
            return
        former, run.job, run.orchestrator = run.job, self._job_urn(job), orchestrator
        if former and former != run.job:
            self._move_run(former, run.job, generation)

    def _move_run(self, former: str, job: str, generation: str) -> None:
        """Takes a run from the job that it was assigned to while its engine was unknown."""
        state = self._states.entity(former)
        if held := {generation, self._run} & state.generations.keys():
            state.generations = {name: kept for name, kept in state.generations.items() if name not in held}
            self._propose_lineage(former, state.lineage())
        for old, new in ((former, job), (_flow_of(former), _flow_of(job))):
            if old != new and (state := self._states.entity(old)).only_run == self._run:
                self._states.entity(new).note(state.first or self._time, state.facts)
                self._result.set(old, {"status": {"removed": True}})

    def _merge_job(self, urn: str, job: Job, name: str, generation: Generation) -> None:
        flow_values = facets.of_flow(self._event) | {"name": split_job_name(job.name)[0]}
        with self._updating(_flow_of(urn), aspects.of_flow) as flow:
            flow.note(self._time, facts_at(self._time, flow_values))
        with self._updating(urn, self._job_aspects) as state:
            state.note(self._time, facts_at(self._time, facets.of_job(self._event, job)))
            if name != self._run:
                state.generations.pop(self._run, None)  # its earlier events may have lacked the parent
            if generation.lineage:
                self._date_generations(state)
                state.add(name, self._run, generation)
        for output in {edge[0] for edge in self._report.lineage.columns | self._report.lineage.indirect}:
            self._states.entity(self._datasets.resolve(output)).jobs.add(urn)
        for folder in map(self._states.entity, self._report.folders):
            folder.jobs.add(urn)
            if self._run and self._run not in folder.runs:
                folder.runs = [*folder.runs, self._run][-KEPT_RUNS_OF_FOLDER:]

    def _date_generations(self, job: AssetState) -> None:
        """Gives each generation that was stored without its end the end in its run's state, if any."""
        undated = [name for name, generation in job.generations.items() if generation.end is None]
        self._states.need(keys := [name for name in undated if is_run_key(name)])
        for key in keys:
            if (run := self._states.run(key)).job:
                job.generations[key] = job.generations[key].with_run(key, run.as_generation(key))
        for name in undated:
            job.generations[name] = replace(job.generations[name], end=job.generations[name].end or 0)

    @contextmanager
    def _updating(self, urn: str, describe: aspects.Describe) -> Iterator[AssetState]:
        state = self._states.entity(urn)
        before = state.snapshot()
        state.note_run(self._run)
        yield state
        if state != before:
            self._result.set(urn, describe(urn, state))
            self._result.patch_labels(urn, before, state)

    def _job_aspects(self, urn: str, job: AssetState) -> aspects.Aspects:
        lineage = job.lineage()
        return aspects.of_job(urn, job) | (
            {"dataJobInputOutput": self._datasets.input_output(lineage)} if lineage else {}
        )

    def _redo_lineage_of(self, urn: str) -> None:
        resolve, dataset = self._datasets.resolve, self._states.entity(urn)
        jobs = dataset.jobs | self._states.entity(resolve(urn)).jobs
        self._states.need([*jobs, *dataset.runs])
        for job in sorted(jobs):
            lineage = self._states.entity(job).lineage()
            self._states.need(lineage.datasets())
            if resolve(urn) in map(resolve, lineage.datasets()):
                self._propose_lineage(job, lineage)
        for key in dataset.runs:
            if (run := self._states.run(key)).job:  # it may have been forgotten since
                self._propose_run(key, run)

    def _propose_lineage(self, job: str, lineage: Lineage) -> None:
        self._result.set(job, {"dataJobInputOutput": self._datasets.input_output(lineage)})

    def _propose_run(self, key: str, run: RunState) -> None:
        urn = run_of_key(key)
        if not self._options.micro_batch_runs and _is_plain_micro_batch(run) and not run.points:
            return
        self._states.need(run.lineage.datasets())
        self._result.set(urn, aspects.of_run(urn, run, self._datasets.resolve))
        points = list(aspects.run_events(urn, run))
        if self._options.datasets:
            points += aspects.measures(urn, run, self._datasets.resolve)
        self._result.replace_points(run.points, points)
        run.points = points

    def _job_urn(self, job: Job) -> str:
        return job_urn(orchestrator_of(self._event, job, self._options)[1], job, self._options)


def _flow_of(job: str) -> str:
    return parse_urn(job).parts[0]


def _is_plain_micro_batch(run: RunState) -> bool:
    failed = run.ending is not None and run.ending[2] != "COMPLETE"
    return "streaming" in run.facts and "parent" in run.facts and not failed
