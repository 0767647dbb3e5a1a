# From the repository's root:
#   docker buildx build --platform linux/amd64,linux/arm64 -f deploy/agent.Dockerfile -t REF --push .
FROM python:3.11-slim AS build
COPY . /src
# Only what the agent imports, at the locked versions. All of it has wheels for both platforms.
RUN python -m venv /opt/slotboard \
 && /opt/slotboard/bin/pip install --no-cache-dir --only-binary :all: \
      --constraint /src/requirements.txt --requirement /src/deploy/agent-requirements.txt \
 && /opt/slotboard/bin/pip install --no-cache-dir --no-deps /src

FROM python:3.11-slim
COPY --from=build /opt/slotboard /opt/slotboard
ENV PATH=/opt/slotboard/bin:$PATH PYTHONUNBUFFERED=1
# Stays root: the kubelet's socket admits nobody else.
ENTRYPOINT ["slotboard-agent"]
CMD ["--help"]
