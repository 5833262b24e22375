# Two images with the same versions throughout, as a Dask cluster needs:
#   worker  parses on CPUs. It has neither torch nor Airflow.
#   full    adds torch, Airflow, MLflow's server and the DAGs.
FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
# curl is for the health checks. A named volume takes its owner from the folder it is mounted on.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl \
    && rm -rf /var/lib/apt/lists/* \
    && python -m venv /opt/venv \
    && groupadd --gid 10001 arcmill \
    && useradd --create-home --uid 10001 --gid 10001 arcmill \
    && install --directory --owner arcmill --group arcmill \
    /opt/arcmill /opt/arcmill/var /opt/arcmill/var/inbox \
    /var/lib/airflow /var/lib/mlflow /var/cache/arcmill
WORKDIR /opt/arcmill

# The source stays in this stage. The lists that it writes change only with the dependencies.
FROM base AS source
COPY . /src
RUN python /src/docker/requirements.py /src /built/lists \
    && pip wheel --no-deps --wheel-dir /built /src

FROM base AS worker-dependencies
COPY --from=source /built/lists /opt/venv/lists
RUN pip install --constraint /opt/venv/lists/constraints.txt --requirement /opt/venv/lists/worker.txt

FROM worker-dependencies AS worker
RUN --mount=from=source,source=/built,target=/built pip install --no-deps /built/*.whl
USER 10001:10001

FROM worker-dependencies AS full-dependencies
# On Linux, the default build of torch holds CUDA. For a smaller image with no GPU support,
# set this to the index of PyTorch's CPU builds.
ARG TORCH_INDEX_URL=
RUN pip install --constraint /opt/venv/lists/constraints.txt \
    ${TORCH_INDEX_URL:+--extra-index-url "$TORCH_INDEX_URL"} torch \
    && pip install --constraint /opt/venv/lists/constraints.txt --requirement /opt/venv/lists/full.txt

FROM full-dependencies AS full
RUN --mount=from=source,source=/built,target=/built --mount=from=source,source=/src,target=/src \
    pip install --no-deps /built/*.whl \
    && cp --recursive /src/dags /src/examples /src/docker/*.sh /opt/arcmill \
    && chmod --recursive a+rX /opt/arcmill
USER 10001:10001
