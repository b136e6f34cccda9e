"""Where things run. Settings come from the environment, and never from a recipe."""

from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from cxrflow import __version__
from cxrflow.errors import CxrflowError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CXRFLOW_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=Path.cwd)
    tracking_uri: str | None = Field(None, validation_alias="MLFLOW_TRACKING_URI")
    data_remote: str | None = None
    hash_key: SecretStr | None = None
    webhook: SecretStr | None = None
    stateless: bool = False
    pipeline_run: str | None = None

    image: str = f"cxrflow-steps:{__version__}"
    train_image: str = f"cxrflow-train:{__version__}"
    gpu_pool: str = "gpu"
    kfp_host: str | None = None
    kfp_namespace: str | None = None
    kfp_token: SecretStr | None = None
    kfp_service_account: str = "cxrflow-pipeline"
    run_deadline_hours: int = Field(48, ge=1)
    parallelism: int = Field(16, ge=1)
    gpu_parallelism: int = Field(2, ge=1)
    train_disk_gib: int = Field(16, ge=1)

    model: str | None = None
    workers: int = Field(1, ge=1)
    api_keys: SecretStr | None = None
    gateway_authenticates: bool = False
    shadow: bool = False
    answers_remote: str | None = None
    answers_days: int = Field(400, ge=0, le=36_500)

    @property
    def has_gpus(self) -> bool:
        return self.gpu_pool != "none"


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        raise CxrflowError(f"CXRFLOW_{str(problem['loc'][0]).upper()}: {problem['msg']}") from error
