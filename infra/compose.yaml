# One machine: MLflow, the endpoint, and a timer that retrains. docs/deploying.md has the commands.
name: cxrflow

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    env_file: secrets/postgres.env
    environment: {POSTGRES_USER: mlflow}
    volumes: ["database:/var/lib/postgresql/data"]
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]
      interval: 5s
      retries: 24

  mlflow:
    <<: *confined
    build: {context: .., dockerfile: mlflow/Dockerfile}
    env_file: secrets/mlflow.env
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow@postgres/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: /artifacts
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:*,127.0.0.1:*
    volumes: ["artifacts:/artifacts"]
    tmpfs: [/tmp]
    networks: [database, default]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      retries: 30

  endpoint:
    <<: *confined
    build: {context: .., dockerfile: serving/Dockerfile}
    env_file: secrets/endpoint.env
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      CXRFLOW_MODEL: ${CXRFLOW_MODEL:-covid}
    volumes: ["served:/workspace"]
    tmpfs: [/tmp]
    ports: ["127.0.0.1:3000:3000"]
    stop_grace_period: 90s

  # Runs when it starts, and again after each interval. A run ends early if nothing has changed.
  retrain:
    <<: *confined
    build: {context: .., dockerfile: components/Dockerfile}
    env_file: secrets/pipeline.env
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      RETRAIN: ${RETRAIN:-covid} # What follows `cxrflow run`.
      RETRAIN_EVERY: ${RETRAIN_EVERY:-7d}
    command: [sh, -fc, 'while true; do cxrflow run $$RETRAIN; sleep "$$RETRAIN_EVERY" || exit; done']
    volumes: ["workspace:/workspace"]
    tmpfs: [/tmp]
    depends_on:
      mlflow: {condition: service_healthy}

networks:
  database: {internal: true}

volumes: {database: {}, artifacts: {}, served: {}, workspace: {}}
