"""Asks the engine what would stop writes: a block, or a full disk."""

from streams.model.pipeline.disk import Disk
from streams.search.engine import Engine
from streams.search.index.indexes import existing

_INDEX_BLOCKS = ("read_only", "read_only_allow_delete", "write")
_CLUSTER_BLOCKS = ("read_only", "read_only_allow_delete")


def write_blocks(engine: Engine) -> list[str]:
    """Describes each setting that makes one of our indexes, or the whole cluster, read-only."""
    indexes = engine.request("GET", f"/{engine.alias}-*/_settings?flat_settings=true")
    # A login that may not monitor the cluster gets an error, in which there is no such setting.
    cluster = engine.request("GET", "/_cluster/settings?flat_settings=true", accept=[403])
    in_force = cluster.get("persistent", {}) | cluster.get("transient", {})
    found = [(f"cluster.blocks.{it}", "the cluster", in_force) for it in _CLUSTER_BLOCKS]
    found += (
        (f"index.blocks.{it}", name, indexes[name]["settings"])
        for name in sorted(existing(engine).keys() & indexes.keys())
        for it in _INDEX_BLOCKS
    )
    return [f"{name} is set on {where}" for name, where, settings in found if settings.get(name) == "true"]


def node_disks(engine: Engine) -> list[Disk]:
    """Lists the disks of the nodes that hold data, or none if the engine will not say."""
    nodes = engine.request("GET", "/_nodes/data:true/stats/fs", accept=[400, 403, 404, 410]).get("nodes", {})
    return [
        Disk(
            f"{it.get('path', 'the disk')} of node {node['name']}",
            it["total_in_bytes"],
            it["available_in_bytes"],
        )
        for node in nodes.values()
        for it in node.get("fs", {}).get("data", ())
    ]
