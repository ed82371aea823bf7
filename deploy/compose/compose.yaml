# wardn with PostgreSQL, Keycloak, Mosquitto and S3 storage, behind Caddy.
# docs/operating.md has the commands. There is no default password: init.sh draws them.
name: wardn

x-wardn: &wardn
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  cap_drop: [ALL]
  init: true

services:
  wardn:
    <<: *wardn
    restart: unless-stopped
    stop_grace_period: 2m
    environment:
      PUBLIC_URL: https://${WARDN_HOST:?run init.sh}
      TRUSTED_PROXIES: 172.30.83.2
      DATABASE_URL: postgres://wardn:${WARDN_DB_PASSWORD:?run init.sh}@postgres/wardn
      DATABASE_APP_URL: postgres://wardn_app:${WARDN_APP_DB_PASSWORD:?run init.sh}@postgres/wardn
      MQTT_URL: mqtts://mosquitto:8883
      PUBLIC_MQTT_URL: mqtts://${WARDN_HOST}:8883
      OIDC_ISSUER: https://${KEYCLOAK_HOST:?run init.sh}/realms/wardn
      S3_ENDPOINT: http://storage:8333
      S3_ACCESS_KEY: wardn
      S3_SECRET_KEY: ${S3_SECRET_KEY:?run init.sh}
      # Both are on the network named inside, which never leaves this machine.
      ALLOW_PLAINTEXT: database,storage
    volumes: [data:/var/lib/wardn]
    networks: [front, inside]
    depends_on:
      postgres: {condition: service_healthy}
      mosquitto: {condition: service_started}
      storage: {condition: service_started}

  broker-files:
    <<: *wardn
    entrypoint: [sh, -c, "wardn broker-files /broker && cp /wardn.acl /broker/"]
    volumes: [data:/var/lib/wardn, broker:/broker, ../mosquitto/wardn.acl:/wardn.acl:ro]
    network_mode: none

  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    user: "10001:10001" # The owner of its key.
    ulimits: {nofile: 65536}
    ports: ["8883:8883"]
    volumes:
      - ../mosquitto/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/etc/mosquitto/wardn:ro,nocopy
    networks: [front]
    depends_on:
      broker-files: {condition: service_completed_successfully}

  postgres:
    image: postgres:17
    restart: unless-stopped
    stop_grace_period: 1m
    shm_size: 256m
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run init.sh}
      WARDN_DB_PASSWORD: ${WARDN_DB_PASSWORD}
      WARDN_APP_DB_PASSWORD: ${WARDN_APP_DB_PASSWORD}
      KEYCLOAK_DB_PASSWORD: ${KEYCLOAK_DB_PASSWORD:?run init.sh}
    volumes: [postgres:/var/lib/postgresql/data, ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro]
    networks: [inside]
    healthcheck:
      # Over TCP, since the server that runs databases.sql has only a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 5s
      start_period: 2m

  keycloak:
    image: keycloak/keycloak:26.4
    restart: unless-stopped
    command: [start, --import-realm]
    environment:
      KC_DB: postgres
      KC_DB_URL: jdbc:postgresql://postgres/keycloak
      KC_DB_USERNAME: keycloak
      KC_DB_PASSWORD: ${KEYCLOAK_DB_PASSWORD}
      KC_HOSTNAME: https://${KEYCLOAK_HOST}
      KC_HTTP_ENABLED: "true"
      KC_PROXY_HEADERS: xforwarded
      KC_BOOTSTRAP_ADMIN_USERNAME: admin
      KC_BOOTSTRAP_ADMIN_PASSWORD: ${KEYCLOAK_ADMIN_PASSWORD:?run init.sh}
      WARDN_URL: https://${WARDN_HOST}
    volumes: [../keycloak/production:/opt/keycloak/data/import:ro]
    networks: [front, inside]
    depends_on:
      postgres: {condition: service_healthy}

  storage:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only its S3 port asks for a key, so the others stay on its own loopback.
    command: server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none
      -master.volumeSizeLimitMB=1024 -volume.max=100 -filer -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: wardn
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY}
    volumes: [storage:/data]
    networks: [inside]

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      WARDN_HOST: ${WARDN_HOST}
      KEYCLOAK_HOST: ${KEYCLOAK_HOST}
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]
    networks:
      front:
        ipv4_address: 172.30.83.2
        aliases: ["${WARDN_HOST}", "${KEYCLOAK_HOST}"]

networks:
  front:
    ipam:
      config: [{subnet: 172.30.83.0/24, ip_range: 172.30.83.128/25, gateway: 172.30.83.1}]
  inside:
    internal: true

volumes: {data: {}, broker: {}, postgres: {}, storage: {}, certificates: {}}
