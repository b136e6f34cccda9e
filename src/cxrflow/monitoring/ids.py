"""An answer's id. It is signed, so any worker or replica knows one of its own without looking at the record."""

import hmac
import secrets
import struct
from dataclasses import dataclass
from datetime import date

_BODY = struct.Struct(">8sII")  # Random bytes, the version, and the last day on which the answer is kept.
_SIGNATURE = 6


@dataclass(frozen=True)
class AnswerId:
    text: str
    version: int
    until: date

    @classmethod
    def new(cls, key: bytes, model: str, version: int, until: date) -> "AnswerId":
        body = _BODY.pack(secrets.token_bytes(8), version, until.toordinal())
        return cls((body + _signature(key, model, body)).hex(), version, until)

    @classmethod
    def parse(cls, key: bytes, model: str, text: str) -> "AnswerId | None":
        """None unless an endpoint of this model, with this key, has given it."""
        try:
            whole = bytes.fromhex(text)
        except ValueError:
            return None
        body = whole[: _BODY.size]
        if not hmac.compare_digest(whole[_BODY.size :], _signature(key, model, body)):
            return None
        _, version, until = _BODY.unpack(body)
        return cls(whole.hex(), version, date.fromordinal(until))


def _signature(key: bytes, model: str, body: bytes) -> bytes:
    return hmac.digest(key, f"answer:{model}:".encode() + body, "sha256")[:_SIGNATURE]
