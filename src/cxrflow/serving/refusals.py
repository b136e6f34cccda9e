"""The endpoint's errors."""

from starlette.responses import JSONResponse

from cxrflow.serving import metrics

STATUS = {
    "malformed": 400,
    "unauthorized": 401,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_large": 413,
    "not_an_image": 415,
    "not_a_chest_xray": 422,
    "internal": 500,
    "no_champion": 503,
    "overloaded": 503,
    "not_recorded": 503,
}
_HEADERS = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "no_champion": {"Retry-After": "5"},
    "overloaded": {"Retry-After": "1"},
    "not_recorded": {"Retry-After": "5"},
}


class RequestError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def refuse(code: str, message: str) -> JSONResponse:
    metrics.REFUSALS.labels(code).inc()
    return JSONResponse({"error": {"code": code, "message": message}}, STATUS[code], _HEADERS.get(code))
