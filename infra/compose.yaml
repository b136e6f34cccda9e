# One machine: MLflow, the endpoint, and timers that retrain and monitor. docs/deploying.md has the commands.
name: cxrflow

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "5"}

x-shared: &shared
  MLFLOW_TRACKING_URI: http://mlflow:5000
  CXRFLOW_ANSWERS_REMOTE: /answers

# Runs `cxrflow $TASK` when it starts, and again after each interval. A failure is tried again after a minute, and
# then twice as late each time, up to about four hours or the interval. It is unhealthy until a try succeeds.
x-timer: &timer
  <<: *confined
  build: {context: .., dockerfile: components/Dockerfile}
  env_file: secrets/pipeline.env
  command:
    - sh
    - -fc
    - |
      timeout "$$EVERY" true || { echo "error: '$$EVERY' is not an interval, such as 12h or 7d" >&2; exit 1; }
      failed=$${TMPDIR:-/tmp}/failed pause=60
      while true; do
        if cxrflow $$TASK; then
          rm -f "$$failed"
          pause=60
          sleep "$$EVERY"
        else
          touch "$$failed"
          echo "Trying again within $$pause seconds." >&2
          timeout "$$EVERY" sleep $$pause
          [ $$pause -ge 14400 ] || pause=$$((pause * 2))
        fi
      done
  volumes: ["workspace:/workspace", "answers:/answers"]
  tmpfs: [/tmp]
  depends_on:
    mlflow: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, 'test ! -e "$${TMPDIR:-/tmp}/failed"']
    interval: 10s
    retries: 1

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
      <<: *shared
      CXRFLOW_MODEL: ${CXRFLOW_MODEL:-covid}
      CXRFLOW_SHADOW: ${CXRFLOW_SHADOW:-}
      CXRFLOW_ANSWERS_DAYS: ${CXRFLOW_ANSWERS_DAYS:-}
    volumes: ["served:/workspace", "answers:/answers"]
    tmpfs: [/tmp]
    ports: ["127.0.0.1:3000:3000"]
    stop_grace_period: 90s # To finish the requests in hand, and then write the last answers.
    healthcheck: # Unhealthy until the model has a champion.
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:3000/readyz')"]
      interval: 10s

  # A run ends early if nothing has changed.
  retrain:
    <<: *timer
    environment:
      <<: *shared
      TASK: run ${RETRAIN:-covid}
      EVERY: ${RETRAIN_EVERY:-7d}

  monitor:
    <<: *timer
    environment:
      <<: *shared
      TASK: monitor ${MONITOR:-${CXRFLOW_MODEL:-covid}}
      EVERY: ${MONITOR_EVERY:-1d}

networks:
  database: {internal: true}

volumes: {database: {}, artifacts: {}, served: {}, workspace: {}, answers: {}}
