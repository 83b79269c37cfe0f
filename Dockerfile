# See docs/docker.md. The steps are in scripts/container/install.sh, shared with Singularity.def.
ARG BASE_IMAGE=debian:bookworm-20260824-slim

FROM ${BASE_IMAGE} AS system
WORKDIR /opt/build
COPY scripts/container/install.sh scripts/container/
RUN sh scripts/container/install.sh system

FROM system AS source
COPY pyproject.toml README.md LICENSE ./
COPY bids_idgcn bids_idgcn
RUN sh scripts/container/install.sh requirements wheel

# Several gigabytes, rebuilt only when the requirements or their pins change.
FROM system AS libraries
ARG TORCH_VARIANT=cuda
ARG TORCH_INDEX=""
COPY constraints.txt ./
COPY --from=source /opt/build/requirements.txt ./
RUN sh scripts/container/install.sh libraries

FROM libraries AS app
ARG TORCH_VARIANT=cuda
COPY --from=source /opt/build/dist dist
COPY scripts/container/entrypoint.py scripts/container/
RUN sh scripts/container/install.sh app

LABEL org.opencontainers.image.title="bids-idgcn" \
      org.opencontainers.image.description="Autism classification from resting-state fMRI with an invertible graph network" \
      org.opencontainers.image.version="0.1.0" \
      org.opencontainers.image.licenses="Apache-2.0 AND CC-BY-NC-SA-3.0 AND CC-BY-SA-4.0" \
      bids-idgcn.data-terms="The abide-asd model and the CC200 atlas are CC BY-NC-SA (no commercial use); the HO110 atlas is share-alike. See bids_idgcn/data/README.md." \
      bids-idgcn.torch-variant="${TORCH_VARIANT}"
ENV PATH=/usr/local/bin:/opt/venv/bin:/usr/bin:/bin \
    PYTHONNOUSERSITE=1 \
    LANG=C.UTF-8 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /
# Process 1 ignores SIGTERM; the app stops cleanly on an interrupt.
STOPSIGNAL SIGINT
# No USER: the entry point becomes the owner of the output folder, which may be root.
ENTRYPOINT ["bids-idgcn"]
CMD ["--help"]
