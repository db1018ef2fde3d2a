import { defineConfig } from "vitest/config";

const exclude = ["node_modules/**", "dist/**", "e2e/**"];
const systemExclude = [...exclude, "**/*.system.test.ts"];
/** The tests that need the build, openssl or ping. */
const integrationFiles = [
  "{cli,client}/**/*.test.ts",
  "lab/compatibility/*.db.test.ts",
  "server/{server,api/openapi,providers/openstack/transport}.test.ts",
  "shared/checks/http.test.ts",
];
const timeouts = { testTimeout: 60_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    projects: [
      // Needs only Node, and no build. The database is SQLite.
      { test: { name: "unit", ...timeouts, exclude: [...systemExclude, ...integrationFiles] } },
      { test: { name: "integration", ...timeouts, exclude: systemExclude, include: integrationFiles } },
      // The tests that use a database, again on PostgreSQL.
      {
        test: {
          name: "postgres",
          ...timeouts,
          exclude,
          include: ["**/*.db.test.ts"],
          globalSetup: "server/testing/postgres-setup.ts",
        },
      },
      // Needs programs that .ci/run installs: PostgreSQL, Keystone, Neutron, nftables and others.
      {
        test: {
          name: "system",
          exclude,
          include: ["**/*.system.test.ts"],
          globalSetup: "lab/openstack/global-setup.ts",
          testTimeout: 600_000,
          hookTimeout: 600_000,
          fileParallelism: false,
        },
      },
    ],
  },
});
