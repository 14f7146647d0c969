"""Trims OpenLineage's proposals, so that they leave what people and other writers have stored."""

from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from msgspec.structs import replace

from streams.model.metamodel.schema import Json
from streams.model.pipeline.records import ChangeType, Proposal, StoredAspect, propose
from streams.translate.openlineage.labels import LABELS, Label
from streams.translate.openlineage.proposals import PIPELINE, set_aspect
from streams.translate.openlineage.state import StateCache


class _Current(NamedTuple):
    value: Json
    # Whether events wrote it last. An absent aspect is ours to write.
    is_ours: bool


class Precedence:
    """Trims a batch's proposals in order, each as if those before it had been stored."""

    def __init__(self, read: Callable[[str, str], StoredAspect | None], states: StateCache) -> None:
        self._read, self._states = read, states
        self._values: dict[tuple[str, str], _Current] = {}
        self._labels: dict[tuple[str, str], set[str]] = {}

    def allowed(self, proposal: Proposal) -> Proposal | None:
        """The part of a proposal that may be written. Notes the labels and description that it gives."""
        urn, aspect = proposal.urn or "", proposal.aspect or ""
        match aspect:
            case "status" if proposal.entity_type == "dataset":
                return self._status(urn, proposal)
            case "schemaMetadata":
                # A connector reads it from the source itself, and knows it better than a passing job does.
                return proposal if _is_ours(self._read(urn, aspect)) else None
            case "datasetProperties":
                return self._dataset_properties(urn, aspect, proposal)
            case "dataJobInfo":
                return self._job_info(urn, aspect, proposal)
            case "dataTransformLogic":
                is_allowed = proposal.payload or self._current(urn, aspect).is_ours
                return self._write(urn, aspect, _value_of(proposal)) if is_allowed else None
            case _ if aspect in LABELS:
                return self._own_labels(urn, aspect, LABELS[aspect], proposal)
        return proposal

    def _status(self, urn: str, proposal: Proposal) -> Proposal | None:
        """Sets only `removed`. An UPSERT leaves another writer's status, and a patch overrides it."""
        held, sent = self._current(urn, "status"), _value_of(proposal)
        if proposal.change_type is ChangeType.PATCH:
            removed = sent[0]["value"]
            is_allowed = removed != held.value.get("removed", False)
        else:
            removed, is_allowed = sent["removed"], held.is_ours
        return self._write(urn, "status", held.value | {"removed": removed}) if is_allowed else None

    def _dataset_properties(self, urn: str, aspect: str, proposal: Proposal) -> Proposal | None:
        """Leaves another writer's properties, except to remove a description that events had put there."""
        held, sent, state = self._current(urn, aspect), _value_of(proposal), self._states.entity(urn)
        if held.is_ours:
            state.description = sent and sent["description"]
            return self._write(urn, aspect, sent)
        if sent or state.description is None or held.value.get("description") != state.description:
            return None
        state.description = None
        # It names no pipeline, so that the aspect stays the other writer's.
        return propose(urn, aspect, [{"op": "remove", "path": "/description"}], ChangeType.PATCH)

    def _job_info(self, urn: str, aspect: str, proposal: Proposal) -> Proposal:
        """Keeps another writer's description while events give none."""
        held, sent, state = self._current(urn, aspect), _value_of(proposal), self._states.entity(urn)
        described = held.value.get("description")
        theirs = {} if described in (None, state.description) else {"description": described}
        state.description = sent.get("description")
        return self._write(urn, aspect, theirs | sent)

    def _own_labels(self, urn: str, aspect: str, label: Label, proposal: Proposal) -> Proposal | None:
        """Adds only the labels that are missing, and removes only those that events added."""
        if (urn, aspect) not in self._labels:
            self._labels[urn, aspect] = label.held_in(self._current(urn, aspect).value)
        held, state, steps = self._labels[urn, aspect], self._states.entity(urn), []
        for step in _value_of(proposal):
            target = step["value"][label.field]
            if step["op"] == "add" and target not in held:
                held.add(target)
                state.added |= {target}
                steps.append(step)
            elif step["op"] == "remove" and target in state.added:
                state.added -= {target}
                if target in held:
                    held.remove(target)
                    steps.append(step)
        return replace(proposal, payload=orjson.dumps(steps)) if steps else None

    def _current(self, urn: str, aspect: str) -> _Current:
        if (urn, aspect) not in self._values:
            stored = self._read(urn, aspect)
            self._values[urn, aspect] = _Current(stored.value() if stored else {}, _is_ours(stored))
        return self._values[urn, aspect]

    def _write(self, urn: str, aspect: str, value: Json | None) -> Proposal:
        if value != self._current(urn, aspect).value:  # the store leaves a repeated value to its first writer
            self._values[urn, aspect] = _Current(value or {}, is_ours=True)
        return set_aspect(urn, aspect, value)


def _value_of(proposal: Proposal) -> Any:
    return orjson.loads(proposal.payload or b"null")


def _is_ours(stored: StoredAspect | None) -> bool:
    return stored is None or stored.system_metadata.get("pipelineName") == PIPELINE
