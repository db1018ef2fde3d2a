# The server with PostgreSQL. Put POSTGRES_PASSWORD and the cloud's OS_* variables into .env, then: docker compose up -d
services:
  ipvet:
    build: .
    restart: unless-stopped
    init: true
    # Plain HTTP, for a proxy with TLS on this host.
    ports: ["127.0.0.1:8080:8080"]
    env_file: .env
    environment:
      IPVET_DATABASE_URL: postgresql://ipvet@postgres/ipvet
      PGPASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD into .env}
    volumes:
      - data:/var/lib/ipvet
      - ./deploy/ipvet.yaml:/etc/ipvet/ipvet.yaml:ro
    depends_on:
      postgres: { condition: service_healthy }
    read_only: true
    tmpfs: [/tmp]
    security_opt: ["no-new-privileges:true"]
    cap_drop: [ALL]
    # Debian's ping does not start without it.
    cap_add: [NET_RAW]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ipvet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD into .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets a new database up listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ipvet]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
