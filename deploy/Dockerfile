# One image for workers, serving and Prefect's server. From the repository's root:
#   docker build -f deploy/Dockerfile -t slatewise .
# CUDA's libraries come with the locked wheels, so a GPU node needs only its driver.
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/slatewise UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.11-slim
RUN useradd --create-home --uid 1000 slatewise && install -d -o slatewise /work
COPY --from=build /opt/slatewise /opt/slatewise
ENV PATH=/opt/slatewise/bin:$PATH \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_UI_STATIC_DIRECTORY=/tmp/prefect-ui
USER 1000
WORKDIR /work
CMD ["slatewise", "--help"]
