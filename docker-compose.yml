# Airflow, MLflow and Dask on PostgreSQL, and the explorer.
# Run `make secrets` first; docs/deployment.md has the rest.
name: arcmill

x-service: &service
  image: arcmill:local
  # Otherwise Compose would look for an image of this name in a public registry.
  pull_policy: never
  user: "10001:10001"
  init: true
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  mem_limit: ${SERVICE_MEMORY:-2GiB}
  logging: &rotated
    driver: local
    options: { max-size: 10m, max-file: "5" }

x-build: &build
  context: .
  dockerfile: docker/Dockerfile
  args:
    TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}

# For AWS_*, AIRFLOW_CONN_* or ARCMILL_WEBHOOK. Not .env, whose secrets are each for one service.
x-own-variables: &own-variables
  - { path: parser.env, required: false }

x-health: &health
  interval: 30s
  timeout: 30s
  retries: 4
  start_period: 3m

x-parser-environment: &parser-environment
  MLFLOW_TRACKING_URI: http://mlflow:5000
  MLFLOW_DISABLE_TELEMETRY: "true"
  HF_HUB_DISABLE_TELEMETRY: "1"
  # Downloaded models and compiled decoders: the package's own folder is not writable.
  XDG_CACHE_HOME: /var/cache/arcmill
  NUMBA_CACHE_DIR: /var/cache/arcmill/numba

x-airflow-environment: &airflow-environment
  <<: *parser-environment
  ARCMILL_SCHEDULER: tcp://dask-scheduler:8786
  AIRFLOW_HOME: /var/lib/airflow
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${AIRFLOW_DB_PASSWORD:?run make secrets}@postgres:5432/airflow
  AIRFLOW__CORE__DAGS_FOLDER: /opt/arcmill/dags
  AIRFLOW__CORE__LOAD_EXAMPLES: "False"
  AIRFLOW__CORE__EXECUTOR: LocalExecutor
  AIRFLOW__CORE__PARALLELISM: "4"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api-server:8080/execution/
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run make secrets}
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/airflow/passwords.json
  AIRFLOW__API__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
  AIRFLOW__API__INSTANCE_NAME: Arcmill
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET_KEY:?run make secrets}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run make secrets}

x-airflow: &airflow
  <<: *service
  env_file: *own-variables
  environment: *airflow-environment
  # Laid out as in the clone, so that a feed's relative paths mean the same in both.
  volumes:
    - airflow:/var/lib/airflow
    - cache:/var/cache/arcmill
    - data:/opt/arcmill/var
    - ./var/inbox:/opt/arcmill/var/inbox:ro
    - ./examples:/opt/arcmill/examples:ro
    - ./dags:/opt/arcmill/dags:ro
  depends_on:
    airflow-init: { condition: service_completed_successfully }

x-worker: &worker
  <<: *service
  env_file: *own-variables
  environment: *parser-environment
  volumes:
    - cache:/var/cache/arcmill
    - data:/opt/arcmill/var
    - ./var/inbox:/opt/arcmill/var/inbox:ro
    - ./examples:/opt/arcmill/examples:ro
    # A feed's inputs or model may lie beside its file.
    - ./dags:/opt/arcmill/dags:ro
  healthcheck:
    <<: *health
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8790/health"]
  depends_on:
    dask-scheduler: { condition: service_healthy }

services:
  postgres:
    image: postgres:15-bookworm
    user: postgres
    restart: unless-stopped
    security_opt: ["no-new-privileges:true"]
    mem_limit: ${SERVICE_MEMORY:-2GiB}
    logging: *rotated
    command: [postgres, -h, 0.0.0.0, -p, "5432"]
    environment:
      PGDATA: /var/lib/postgresql/data
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make secrets}
      AIRFLOW_DB_PASSWORD: ${AIRFLOW_DB_PASSWORD:?run make secrets}
      MLFLOW_DB_PASSWORD: ${MLFLOW_DB_PASSWORD:?run make secrets}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./docker/init-databases.sql:/docker-entrypoint-initdb.d/init-databases.sql:ro
    healthcheck:
      <<: *health
      # Over TCP: while the databases are being made, the server answers only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432"]
      interval: 5s

  mlflow:
    <<: *service
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --artifacts-destination=/var/lib/mlflow
      # MLflow answers 403 to any other Host header, though /health still passes.
      - --allowed-hosts=mlflow:*,localhost:*,127.0.0.1:*
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://mlflow:${MLFLOW_DB_PASSWORD:?run make secrets}@postgres:5432/mlflow
      MLFLOW_DISABLE_TELEMETRY: "true"
      # Both serve chat models: one starts more processes, the other downloads price lists.
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_MODEL_CATALOG_URI: ""
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:5000"]
    volumes: ["mlflow:/var/lib/mlflow"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:5000/health"]
    depends_on:
      postgres: { condition: service_healthy }

  airflow-init:
    <<: *airflow
    build: { <<: *build, target: full }
    restart: "no"
    command: [sh, /opt/arcmill/init-airflow.sh]
    environment:
      <<: *airflow-environment
      AIRFLOW_ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?run make secrets}
    depends_on:
      postgres: { condition: service_healthy }

  airflow-api-server:
    <<: *airflow
    command: [airflow, api-server, --host=0.0.0.0, --port=8080]
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:8080"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/api/v2/version"]

  airflow-dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type=DagProcessorJob, --local]
      interval: 1m

  airflow-cleanup:
    <<: *airflow
    command: [sh, /opt/arcmill/clean-airflow.sh]
    environment:
      <<: *airflow-environment
      KEEP_DAYS: "${KEEP_DAYS:-90}"
    healthcheck:
      <<: *health
      test: [CMD, sh, -c, "find /var/lib/airflow/cleaned -mtime -2 | grep -q ."]

  # Tasks run in this container. They send parsing to Dask; training stays here.
  airflow-scheduler:
    <<: *airflow
    # The API server reads the logs from the shared volume.
    command: [airflow, scheduler, --skip-serve-logs]
    mem_limit: ${SCHEDULER_MEMORY:-8GiB}
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type=SchedulerJob, --local]
      interval: 1m
    depends_on:
      airflow-api-server: { condition: service_healthy }
      dask-scheduler: { condition: service_healthy }
      mlflow: { condition: service_healthy }

  # Open http://127.0.0.1:8040/?token=... with the EXPLORER_TOKEN of .env.
  explorer:
    <<: *service
    command:
      - arcmill
      - serve
      - ${EXPLORER_CORPUS:-var/corpora/harbour}
      - --host=0.0.0.0
      - --port=8040
      - --wait
    environment:
      ARCMILL_TOKEN: ${EXPLORER_TOKEN:?run make secrets}
      XDG_CACHE_HOME: /var/cache/arcmill
      NUMBA_CACHE_DIR: /var/cache/arcmill/numba
    ports: ["127.0.0.1:${EXPLORER_PORT:-8040}:8040"]
    # No cache volume: the workers load compiled code from there, and this service only reads.
    volumes: ["data:/opt/arcmill/var:ro"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8040/health"]

  # Whoever reaches Dask can run code on the workers, so none of its ports is published.
  dask-scheduler:
    <<: *service
    image: arcmill-worker:local
    build: { <<: *build, target: worker }
    command:
      [dask, scheduler, --host=0.0.0.0, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:8787"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8787/health"]

  # One core each: docker compose up --detach --scale worker=8
  worker:
    <<: *worker
    # A model that needs torch needs WORKER_IMAGE=arcmill:local.
    image: ${WORKER_IMAGE:-arcmill-worker:local}
    mem_limit: ${WORKER_MEMORY:-4GiB}
    command:
      - dask
      - worker
      - tcp://dask-scheduler:8786
      - --host=0.0.0.0
      - --nthreads=1
      - --memory-limit=${WORKER_MEMORY:-4GiB}
      - --no-dashboard
      - --dashboard-address=127.0.0.1:8790
    deploy:
      replicas: ${WORKERS:-2}

  # docker compose --profile gpu up --detach
  gpu-worker:
    <<: *worker
    profiles: [gpu]
    mem_limit: ${GPU_WORKER_MEMORY:-16GiB}
    command:
      - dask
      - worker
      - tcp://dask-scheduler:8786
      - --host=0.0.0.0
      - --nthreads=1
      - --memory-limit=${GPU_WORKER_MEMORY:-16GiB}
      - --no-dashboard
      - --dashboard-address=127.0.0.1:8790
      - --resources=GPU=1
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

volumes:
  airflow:
  cache:
  data:
  mlflow:
  postgres:
