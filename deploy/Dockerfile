# From the checkout's root: docker build -f deploy/Dockerfile -t registry.example.org/cupdask:0.2.0 .
ARG BASE=python:3.11.13-slim-bookworm

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY cupdask cupdask
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir -c constraints.txt '.[kubernetes,s3]'

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --home-dir /tmp cupdask
COPY --from=build /opt/venv /opt/venv
COPY jobs /opt/cupdask/jobs
# In a Pod, only /tmp and the volumes can be written.
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
WORKDIR /opt/cupdask
USER 10001
CMD ["cupdask", "--help"]
