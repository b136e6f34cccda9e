import pytest

from tests.support.models import add_version, set_champion
from tests.support.servers import endpoint


@pytest.fixture(scope="session")
def service(remote, mlflow, bundle, tmp_path_factory):
    """An endpoint whose champion stays as it is."""
    set_champion(remote, "steady", add_version(remote, "steady", bundle).number)
    with endpoint(tmp_path_factory.mktemp("steady"), "steady", mlflow.url) as server:
        yield server
