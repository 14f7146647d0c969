"""Changes what a topic takes, as its administrator would."""

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from streams.kafka.inspection import message_limits
from tests.support.stack import eventually


def set_message_limit(backend, topic, limit):
    entry = ConfigEntry("max.message.bytes", str(limit), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[entry])
    backend.admin.result(backend.admin.client.incremental_alter_configs([resource])[resource])
    eventually(lambda: message_limits(backend.admin, [topic]) == {topic: limit}, "the broker to apply it")
