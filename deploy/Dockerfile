# From the repository's root:
#   docker buildx build --platform linux/amd64,linux/arm64 -f deploy/Dockerfile -t REF --push .
FROM python:3.11-slim AS build
COPY requirements.txt /src/
RUN python -m venv /opt/slotboard \
 && /opt/slotboard/bin/pip install --no-cache-dir --requirement /src/requirements.txt
COPY . /src
RUN /opt/slotboard/bin/pip install --no-cache-dir --no-deps /src

FROM python:3.11-slim
RUN useradd --uid 65532 --home-dir /var/lib/slotboard --shell /usr/sbin/nologin slotboard \
 && install --directory --owner 65532 --mode 0700 /var/lib/slotboard
COPY --from=build /opt/slotboard /opt/slotboard
ENV PATH=/opt/slotboard/bin:$PATH PYTHONUNBUFFERED=1 SLOTBOARD_DATA_DIR=/var/lib/slotboard
USER 65532
EXPOSE 8000
ENTRYPOINT ["slotboard"]
CMD ["serve", "--bind=:8000"]
