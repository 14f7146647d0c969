"""The server's health, its features and its metrics."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from streams.api.http.replies import JsonReply
from streams.api.http.route_privileges import PUBLIC, AnyCaller

router = APIRouter()

# Clients choose their protocol by this: OpenAPI writes, traces, and patches for every aspect.
_DATAHUB_VERSION = "v1.7.0.1"
_CONFIG = {
    "noCode": "true",  # clients take a boolean for a sign that they reached the front end
    "retention": "true",
    "statefulIngestionCapable": True,
    "patchCapable": True,
    "supportsImpactAnalysis": True,
    "datasetUrnNameCasing": False,
    "timeZone": "GMT",
    "versions": {"acryldata/datahub": {"version": _DATAHUB_VERSION}},
    "datahub": {"serverType": "prod", "serverEnv": "core"},
    "telemetry": {"enabledCli": False, "enabledIngestion": False},
    "managedIngestion": {"enabled": False},
}


@router.api_route("/health", methods=["GET", "HEAD"], dependencies=[PUBLIC])
async def health() -> JsonReply:
    """Says that the process answers. An outage of a service is no reason to restart it."""
    return JsonReply({"status": "ok"})


@router.get("/config", dependencies=[PUBLIC])
async def config() -> JsonReply:
    """Says what clients may expect. It needs no token, so it must hold nothing about this deployment."""
    return JsonReply(_CONFIG)


@router.get("/metrics")
def metrics(_: AnyCaller) -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
