# The pipeline's steps: `make image-steps`. `make image-train` is the same with CUDA's libraries.
# The base needs Python 3.11 or newer, with venv.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH UV_LINK_MODE=copy
COPY requirements.lock pyproject.toml /opt/source/
RUN --mount=type=cache,target=/root/.cache \
    python3 -m venv /opt/venv \
    && pip install --quiet --constraint /opt/source/requirements.lock uv \
    && uv pip install --quiet --compile-bytecode \
        --constraint /opt/source/requirements.lock --requirement /opt/source/pyproject.toml \
    && rm -r /opt/venv/lib/python3.*/site-packages/tensorflow/include \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /workspace cxrflow \
    && install --directory --mode 1777 /workspace

ARG CUDA=false
COPY components/cuda.lock /opt/source/
RUN --mount=type=cache,target=/root/.cache \
    if [ "$CUDA" = true ]; then uv pip install --quiet --requirement /opt/source/cuda.lock; fi

COPY LICENSE README.md /opt/source/
COPY src /opt/source/src
RUN --mount=type=cache,target=/root/.cache uv pip install --quiet --no-deps /opt/source \
    && install --directory --mode 1777 /answers

ENV HOME=/workspace CXRFLOW_HOME=/workspace CXRFLOW_STATELESS=true GIT_PYTHON_REFRESH=quiet PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /workspace
CMD ["cxrflow", "--help"]
