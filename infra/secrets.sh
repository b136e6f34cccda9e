#!/usr/bin/env bash
# Makes the passwords and keys of one deployment, in infra/secrets/. It never replaces any.
# Where they are there already, it only adds what the endpoint lacks.
# If CXRFLOW_HASH_KEY is set, that key is kept, so that the models of an existing workspace stay comparable.
set -euo pipefail
cd "$(dirname "$0")"
if [[ -e secrets ]]; then
  if grep -q '^CXRFLOW_HASH_KEY=' secrets/endpoint.env; then
    echo "$PWD/secrets is there already, and is left as it is."
  else
    line=$(grep '^CXRFLOW_HASH_KEY=' secrets/pipeline.env) || {
      echo "error: $PWD/secrets/pipeline.env has no CXRFLOW_HASH_KEY: restore it from your backup" >&2
      exit 1
    }
    [[ -z $(tail -c 1 secrets/endpoint.env) ]] || echo >>secrets/endpoint.env
    echo "$line" >>secrets/endpoint.env
    echo "Added the pipeline's hash key to $PWD/secrets/endpoint.env."
  fi
  exit
fi

random() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
database=$(random) pipeline=$(random) serving=$(random) hash_key=${CXRFLOW_HASH_KEY:-$(random)}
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
CXRFLOW_HASH_KEY=$hash_key
END
cat >"$scratch/pipeline.env" <<END
MLFLOW_TRACKING_USERNAME=pipeline
MLFLOW_TRACKING_PASSWORD=$pipeline
CXRFLOW_HASH_KEY=$hash_key
END
mv "$scratch" secrets
echo "Wrote $PWD/secrets. Back it up: the hash key cannot be made again."
