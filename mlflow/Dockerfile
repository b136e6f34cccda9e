# MLflow, with authentication on and its Assistant off: `make image-mlflow`. docs/deploying.md lists its settings.
# The base needs Python 3.11 or newer, with venv.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH UV_LINK_MODE=copy
COPY requirements.lock mlflow/requirements.txt /opt/source/
RUN --mount=type=cache,target=/root/.cache \
    python3 -m venv /opt/venv \
    && pip install --quiet --constraint /opt/source/requirements.lock uv \
    && uv pip install --quiet --compile-bytecode \
        --constraint /opt/source/requirements.lock --requirement /opt/source/requirements.txt \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp cxrflow \
    && install --directory --mode 1777 /artifacts

COPY LICENSE README.md pyproject.toml mlflow/server.env /opt/source/
COPY src /opt/source/src
RUN --mount=type=cache,target=/root/.cache uv pip install --quiet --no-deps /opt/source && chmod a+r /opt/source/server.env

ENV HOME=/tmp GIT_PYTHON_REFRESH=quiet
USER 10001:10001
WORKDIR /tmp
EXPOSE 5000
ENTRYPOINT ["mlflow", "--env-file", "/opt/source/server.env", "server", "--app-name", "cxrflow-auth"]
CMD ["--host", "0.0.0.0"]
