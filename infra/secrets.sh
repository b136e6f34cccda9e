#!/usr/bin/env bash
# Makes the passwords and keys of one deployment, in infra/secrets/. It never replaces any.
# If CXRFLOW_HASH_KEY is set, that key is kept, so that the models of an existing workspace stay comparable.
set -euo pipefail
cd "$(dirname "$0")"
if [[ -e secrets ]]; then
  echo "$PWD/secrets is there already, and is left as it is."
  exit
fi

random() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
database=$(random) pipeline=$(random) serving=$(random)
umask 077
scratch=$(mktemp -d secrets.XXXXXX)
trap 'rm -rf "$scratch"' EXIT

cat >"$scratch/postgres.env" <<END
POSTGRES_PASSWORD=$database
END
cat >"$scratch/mlflow.env" <<END
PGPASSWORD=$database
MLFLOW_FLASK_SERVER_SECRET_KEY=$(random)
MLFLOW_AUTH_ADMIN_PASSWORD=$(random)
CXRFLOW_PIPELINE_PASSWORD=$pipeline
CXRFLOW_SERVING_PASSWORD=$serving
END
cat >"$scratch/endpoint.env" <<END
MLFLOW_TRACKING_USERNAME=serving
MLFLOW_TRACKING_PASSWORD=$serving
CXRFLOW_API_KEYS=$(random)
END
cat >"$scratch/pipeline.env" <<END
MLFLOW_TRACKING_USERNAME=pipeline
MLFLOW_TRACKING_PASSWORD=$pipeline
CXRFLOW_HASH_KEY=${CXRFLOW_HASH_KEY:-$(random)}
END
mv "$scratch" secrets
echo "Wrote $PWD/secrets. Back it up: the hash key cannot be made again."
