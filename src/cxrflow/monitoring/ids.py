"""An answer's id. It is signed, so any worker or replica knows one of its own without looking at the record."""

import hmac
import secrets
import struct
from dataclasses import dataclass
from datetime import date

_BODY = struct.Struct(">8s4sII")  # Random bytes, the start of the file's hash, the version, and the last day kept.
_SIGNATURE = 6


@dataclass(frozen=True)
class AnswerId:
    text: str
    version: int
    until: date
    file: str  # The first digits of its keyed hash.

    @classmethod
    def new(cls, key: bytes, model: str, version: int, until: date, file: str = "") -> "AnswerId":
        body = _BODY.pack(secrets.token_bytes(8), bytes.fromhex(file), version, until.toordinal())
        return cls._of(body + _signature(key, model, body))

    @classmethod
    def parse(cls, key: bytes, model: str, text: str) -> "AnswerId | None":
        """None unless an endpoint of this model, with this key, has given it."""
        try:
            whole = bytes.fromhex(text)
        except ValueError:
            return None
        body = whole[: _BODY.size]
        return cls._of(whole) if hmac.compare_digest(whole[_BODY.size :], _signature(key, model, body)) else None

    @classmethod
    def _of(cls, whole: bytes) -> "AnswerId":
        _, file, version, until = _BODY.unpack_from(whole)
        return cls(whole.hex(), version, date.fromordinal(until), file.hex())


def _signature(key: bytes, model: str, body: bytes) -> bytes:
    return hmac.digest(key, f"answer:{model}:".encode() + body, "sha256")[:_SIGNATURE]
