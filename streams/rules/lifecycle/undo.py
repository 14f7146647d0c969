"""Takes back, in the change log, changes that a restored store is to stay without."""

from collections import defaultdict

from streams.model.pipeline.journal import EntityWrites
from streams.model.pipeline.records import Origin
from streams.model.urns.urn import entity_type_of
from streams.rules.entity_state import EntityState


def take_back(state: EntityState, undone: EntityWrites, origin: Origin) -> None:
    """Logs a change from each undone value of the locked entities to the stored one, at a higher revision."""
    written = defaultdict(list)
    for urn, name in undone.aspects:
        written[urn].append(name)
    for urn, entity in state.writes.entities.items():
        if (spec := state.model.find_entity(entity_type_of(urn))) is None:
            continue
        then, key = undone.entities[urn], spec.key.name
        entity.is_undone = not (entity.present or state.is_erased(urn))
        entity.revision, entity.changed = max(entity.revision, then.revision), True
        if not entity.present:
            names = [key] if key in written[urn] else []
            state.writes.erased.add(urn)  # for a later restore, whose backup may have the entity
        elif urn in undone.erased or not then.present:
            stored = (name for name, it in spec.aspects.items() if name != key and not it.is_timeseries)
            names = [name for name in (key, *stored) if state.aspect(urn, name) or name in written[urn]]
        elif not (names := written[urn]):
            state.restate(urn, key, origin)  # only timeseries points changed, which documents show too
        for name in (name for name in names if name in spec.aspects):
            state.reinstate(urn, name, undone.aspects.get((urn, name)), origin)
