"""One JSON object a line. Nothing of an upload is logged: not its bytes, its name or its tags."""

import json
import logging
import sys
from datetime import UTC, datetime

_logger = logging.getLogger("cxrflow.endpoint")
_logger.addHandler(logging.StreamHandler(sys.stderr))
_logger.setLevel(logging.INFO)
_logger.propagate = False


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    _logger.log(level, json.dumps({"time": time, "level": logging.getLevelName(level), "event": event, **fields}))
