# From the repository's root: docker build -f deploy/Dockerfile -t wardn .
FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X wardn/cmd/internal/cli.stamp=$VERSION" -o /wardn ./cmd/wardn

# PostgreSQL is here for the private database, which runs without DATABASE_URL.
FROM debian:trixie-slim
RUN mkdir -p /etc/postgresql-common/createcluster.d \
 && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.d/wardn.conf \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates postgresql \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/wardn --shell /usr/sbin/nologin wardn \
 && install -d -o wardn -g wardn -m 700 /var/lib/wardn /broker
COPY --from=build /wardn /usr/bin/wardn
USER 10001:10001
# It refuses to start until it has a certificate or a named proxy.
ENV DATA_DIR=/var/lib/wardn LISTEN=:3000
VOLUME /var/lib/wardn
EXPOSE 3000 8883
ENTRYPOINT ["wardn"]
CMD ["serve"]
