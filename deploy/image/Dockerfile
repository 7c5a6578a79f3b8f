# From the repository's root: docker build -f deploy/image/Dockerfile -t svmcert .
# The runtime image needs bash, sed, coreutils, and a glibc as new as the build image's.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

# With --target prebuilt, the binary is ./svmcert, as in a release archive.
FROM ${RUNTIME_IMAGE} AS prebuilt
# A new volume takes its owner from the folder that it covers.
RUN install -d -o 65532 -g 65532 /state /access /data
COPY LICENSE /usr/share/doc/svmcert/
# The brackets make the binary optional, since a build from source passes through this stage too.
COPY deploy/image/svmcert-* svmcer[t] /usr/local/bin/
USER 65532:65532
WORKDIR /data
EXPOSE 7070
ENTRYPOINT ["svmcert"]
CMD ["--help"]

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM prebuilt AS source
COPY --from=build /out/bin/svmcert /usr/local/bin/
