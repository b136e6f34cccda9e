#!/usr/bin/env bash
# Creates or updates the Secrets in kubectl's cluster from infra/secrets/. The argument is the namespace of the runs.
set -euo pipefail
cd "$(dirname "$0")"
[[ -d secrets ]] || { echo "error: there is no $PWD/secrets: infra/secrets.sh makes it" >&2; exit 1; }

apply() { # NAMESPACE NAME. On the server's side, since kubectl would copy the values into an annotation.
  kubectl --namespace "$1" create secret generic "cxrflow-$2" --from-env-file "secrets/$2.env" \
    --dry-run=client --output yaml | kubectl apply --server-side --force-conflicts --filename -
}
for name in postgres mlflow endpoint; do apply cxrflow "$name"; done
apply "${1:-kubeflow}" pipeline
