import pytest
from starlette.requests import Request

from cxrflow.errors import CxrflowError
from cxrflow.serving.access import Access
from cxrflow.serving.refusals import RequestError
from cxrflow.settings import Settings


@pytest.mark.parametrize("settings", [{}, {"api_keys": " , "}])
def test_without_keys_only_loopback_is_served(settings):
    access = Access(Settings(**settings))
    arrived_elsewhere = Request({"type": "http", "server": ("0.0.0.0", 3000), "headers": []})
    with pytest.raises(CxrflowError, match="CXRFLOW_API_KEYS"):
        access.check_address("::")
    with pytest.raises(RequestError, match="loopback only"):
        access.check(arrived_elsewhere)
    access.check_address("::1")
    Access(Settings(api_keys="key")).check_address("::")
    Access(Settings(gateway_authenticates=True)).check(arrived_elsewhere)
