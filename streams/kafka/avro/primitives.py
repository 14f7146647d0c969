"""Avro's binary primitives, and Confluent's framing."""

from streams.errors import Cause, Refusal

FRAME_BYTES = 5


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


# Nearly every length is small, and a look-up is several times quicker than the loop.
SMALL_LONGS = tuple(_varint(number << 1) for number in range(8192))


def encode_long(number: int) -> bytes:
    if 0 <= number < 8192:
        return SMALL_LONGS[number]
    return _varint((number << 1) ^ (number >> 63))


def encode_string(value: str) -> bytes:
    encoded = value.encode()
    return encode_long(len(encoded)) + encoded


def decode_long(data: bytes, position: int) -> tuple[int, int]:
    """Decodes a zigzag varint, and returns it with the position after it."""
    number = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (number >> 1) ^ -(number & 1), position
    raise ValueError("a number is longer than 10 bytes")


def frame(schema_id: int) -> bytes:
    return b"\0" + schema_id.to_bytes(4, "big")


def schema_id_of(message: bytes | None) -> int:
    if not message:
        raise Refusal(Cause.UNDECODABLE, "the record has no value")
    if message[0] != 0 or len(message) < FRAME_BYTES:
        hint = "; it looks like plain JSON" if message.lstrip()[:1] in (b"{", b"[") else ""
        raise Refusal(Cause.UNDECODABLE, f"the value does not begin with byte 0 and a schema id{hint}")
    return int.from_bytes(message[1:FRAME_BYTES], "big")
