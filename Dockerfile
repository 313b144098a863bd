ARG BUILD_IMAGE=docker.io/library/golang:1.26-bookworm
# NVIDIA's libraries and MPS are mounted in at run time, and need glibc.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Needed only where the context has no .git folder.
ARG RELEASE=""
ARG COMMIT=""
RUN make build RELEASE="${RELEASE}" COMMIT="${COMMIT}"

FROM ${BASE_IMAGE}
COPY --from=build /src/bin/faas-slice /usr/local/bin/faas-slice
# The base has no certificate authorities, and weights are fetched over HTTPS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/faas-slice"]
