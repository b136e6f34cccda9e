"""Who may call the endpoint."""

import hmac
import ipaddress

from starlette.requests import Request

from cxrflow.errors import CxrflowError
from cxrflow.serving.refusals import RequestError
from cxrflow.settings import Settings

_ADVICE = "set CXRFLOW_API_KEYS, or CXRFLOW_GATEWAY_AUTHENTICATES=true if a gateway in front checks every caller"


class Access:
    def __init__(self, settings: Settings) -> None:
        listed = settings.api_keys.get_secret_value().split(",") if settings.api_keys else []
        self._keys = [key.strip().encode() for key in listed if key.strip()]
        self._open_to_all = settings.gateway_authenticates

    @property
    def needs_key(self) -> bool:
        return bool(self._keys)

    def check_address(self, host: str) -> None:
        """Before the server starts."""
        if not self._keys and not self._open_to_all and not _is_loopback(host):
            raise CxrflowError(f"refusing to serve on {host} without authentication: {_ADVICE}")

    def check(self, request: Request) -> None:
        if self._keys:
            scheme, _, offered = request.headers.get("authorization", "").partition(" ")
            known = [hmac.compare_digest(offered.strip().encode("latin-1"), key) for key in self._keys]
            if not scheme:
                raise RequestError("unauthorized", "no API key was sent: send one as 'Authorization: Bearer KEY'")
            if scheme.lower() != "bearer":
                raise RequestError("unauthorized", "the Authorization header must be the word Bearer, and then the key")
            if not any(known):
                raise RequestError("unauthorized", "the API key is wrong: it is not one of this endpoint's")
        # `bentoml serve --host` goes round `check_address`, so look at where the connection came in.
        elif not self._open_to_all and not _is_loopback(request.scope["server"][0]):
            raise RequestError("unauthorized", f"this endpoint answers on loopback only: {_ADVICE}")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
