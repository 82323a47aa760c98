# docker buildx build --file Containerfile --platform linux/amd64,linux/arm64 --tag IMAGE --push .
#
# The compiler runs on the builder's own architecture and nothing runs on the target's, so no emulator is needed.

ARG RUST_IMAGE=docker.io/library/rust:1.95-bookworm

FROM --platform=$BUILDPLATFORM $RUST_IMAGE AS build
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$(dpkg --print-architecture)" ]; then \
      apt-get update && apt-get install --yes --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
    fi
WORKDIR /source
COPY . .
RUN set -eu; \
    case "$TARGETARCH" in \
      amd64) machine=x86_64 ;; \
      arm64) machine=aarch64 ;; \
      *) echo "the image is for amd64 and arm64, not '$TARGETARCH'" >&2; exit 1 ;; \
    esac; \
    target="$machine-unknown-linux-gnu" compiler="$machine-linux-gnu-gcc"; \
    rustup target add "$target"; \
    TARGET_CC="$compiler" cargo build --locked --release --package rayward --target "$target" \
      --config "target.$target.linker='$compiler'"; \
    CC="$compiler" lab/rootfs "target/$target/release/rayward" /rootfs

FROM scratch
LABEL org.opencontainers.image.title=Rayward org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /rootfs /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/manager"]
