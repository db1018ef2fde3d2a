# The full image has the compiler that better-sqlite3 needs where it has no prebuilt binary.
FROM node:22-bookworm AS build
WORKDIR /opt/ipvet
COPY . .
# --omit=dev would keep Prisma's command line and TypeScript, which are also peers, and most of the size.
RUN npm ci && npm pkg delete devDependencies && npm prune --omit=peer --ignore-scripts

FROM node:22-bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends iputils-ping \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o node -g node -m 0700 /var/lib/ipvet \
 && ln -s /opt/ipvet/dist/ipvet.js /usr/local/bin/ipvet
WORKDIR /opt/ipvet
COPY --from=build /opt/ipvet/node_modules node_modules
COPY --from=build /opt/ipvet/dist dist
COPY package.json LICENSE ./
COPY prisma prisma
COPY deploy deploy
COPY deploy/ipvet.yaml /etc/ipvet/ipvet.yaml

# V8 collects garbage sooner under a heap limit, which keeps the server under 512 MB.
ENV NODE_OPTIONS="--max-old-space-size=1024 --max-semi-space-size=16"
USER 1000:1000
WORKDIR /var/lib/ipvet
VOLUME /var/lib/ipvet
EXPOSE 8080
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["ipvet"]
CMD ["serve", "--config", "/etc/ipvet/ipvet.yaml", "--host", "0.0.0.0"]
