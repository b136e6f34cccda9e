# The endpoint: `make image-serving`. It holds no model, and follows the one that CXRFLOW_MODEL names.
# The base needs Python 3.11 or newer, with venv.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH UV_LINK_MODE=copy
COPY requirements.lock serving/requirements.txt /opt/source/
# What is removed is never loaded by the endpoint. OpenVINO's wheel for ARM comes without those files.
RUN --mount=type=cache,target=/root/.cache \
    python3 -m venv /opt/venv \
    && pip install --quiet --constraint /opt/source/requirements.lock uv \
    && uv pip install --quiet --compile-bytecode \
        --constraint /opt/source/requirements.lock --requirement /opt/source/requirements.txt \
    && pip uninstall --quiet --yes uv \
    && cd /opt/venv/lib/python3.*/site-packages \
    && find numpy pyarrow scipy -type d -name tests -prune -exec rm -r {} + \
    && rm -r pyarrow/include pyarrow/*flight* \
    && rm -f openvino/libs/cache.json openvino/libs/libopenvino_intel_[gn]pu_plugin.so \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /workspace cxrflow \
    && install --directory --mode 1777 /workspace

COPY LICENSE README.md pyproject.toml /opt/source/
COPY src /opt/source/src
RUN --mount=type=cache,target=/root/.cache pip install --quiet --no-deps /opt/source \
    && install --directory --mode 1777 /answers

ENV HOME=/workspace CXRFLOW_HOME=/workspace GIT_PYTHON_REFRESH=quiet
USER 10001:10001
WORKDIR /workspace
EXPOSE 3000
ENTRYPOINT ["sh", "-c", "exec cxrflow serve \"${CXRFLOW_MODEL:?must name the model to serve}\" \"$@\"", "serve"]
CMD ["--host", "0.0.0.0"]
