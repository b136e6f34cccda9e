"""Where KFP's launcher, which runs in each step's pod, keeps artifacts, and with whose keys."""

import re
from dataclasses import dataclass

import yaml

from cxrflow.errors import CxrflowError

CONFIG_MAP = "kfp-launcher"


@dataclass(frozen=True)
class ArtifactStore:
    root: str
    secret: str | None  # Without one, the launcher takes the pod's own credentials.
    endpoint: str | None = None


def artifact_store(config: dict[str, str]) -> ArtifactStore:
    """From the data of the ConfigMap, as the launcher reads it."""
    root = (config.get("defaultPipelineRoot") or "minio://mlpipeline/v2/artifacts").partition("?")[0]
    scheme, _, place = root.partition("://")
    bucket, _, prefix = place.partition("/")
    try:
        provider = (yaml.safe_load(config.get("providers", "")) or {}).get(scheme)
        if not provider:
            return ArtifactStore(root, "mlpipeline-minio-artifact" if scheme == "minio" else None)
        matching = [
            override
            for override in provider.get("overrides") or provider.get("Overrides") or ()
            if override["bucketName"] == bucket and f"{prefix}/".startswith(override.get("keyPrefix", ""))
        ]
        chosen = provider["default"] | (matching[0] if matching else {})
        secret = None if chosen["credentials"].get("fromEnv") else chosen["credentials"]["secretRef"]["secretName"]
    except (yaml.YAMLError, LookupError, TypeError, AttributeError) as error:
        raise CxrflowError(f"`providers` in the ConfigMap {CONFIG_MAP} gives no credentials for {root}") from error
    endpoint = chosen.get("endpoint")
    if not endpoint or re.fullmatch(r"(https://)?s3\.amazonaws\.com(:\d+)?/?", endpoint):
        return ArtifactStore(root, secret)
    protocol = "" if "://" in endpoint else "http://" if chosen.get("disableSSL") else "https://"
    return ArtifactStore(root, secret, protocol + endpoint)
