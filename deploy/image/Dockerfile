# From the repository's root: docker build -f deploy/image/Dockerfile -t svmcert .
# The runtime image needs bash, sed, coreutils, and a glibc as new as the build image's.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${RUNTIME_IMAGE} AS runtime
# A new volume takes its owner from the folder that it covers.
RUN install -d -o 65532 -g 65532 /state /access /data
COPY LICENSE /usr/share/doc/svmcert/
COPY deploy/image/svmcert-access deploy/image/svmcert-health /usr/local/bin/
USER 65532:65532
WORKDIR /data
EXPOSE 7070
ENTRYPOINT ["svmcert"]
CMD ["--help"]

# It comes before the compiler's stage, which the classic builder would otherwise run too.
FROM runtime AS prebuilt
COPY svmcert /usr/local/bin/

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM runtime AS source
COPY --from=build /out/bin/svmcert /usr/local/bin/
