import { startPostgres } from "../../lab/postgres.ts";

export default async function setup(project) {
  const postgres = await startPostgres({ durable: false });
  project.provide("postgresUrl", postgres.url);
  return postgres.remove;
}
