"""Replies that hold the services' records as they are."""

import msgspec

from streams.api.http.replies import JsonReply


def records_reply(**fields: object) -> JsonReply:
    return JsonReply(msgspec.to_builtins(fields))
