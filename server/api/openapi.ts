/** Generates /openapi.json from the procedures' validation schemas. */
import { z } from "zod";
import { ERROR_STATUS } from "../../shared/errors.ts";
import { VERSION } from "../../shared/version.ts";
import { FILE_CONTENT_TYPE } from "./bodies.ts";
import { type RouteInfo, routes } from "./routes.ts";

/** OpenAPI 3.1 accepts JSON Schema 2020-12 unchanged. */
function toJsonSchema(schema: z.ZodType, io: "input" | "output") {
  const { $schema: _dialect, ...keywords } = z.toJSONSchema(schema, {
    io,
    // A later release may add response fields, and a generated client must not reject them.
    override({ jsonSchema }) {
      if (io === "output" && jsonSchema.additionalProperties === false)
        delete jsonSchema.additionalProperties;
    },
  });
  return keywords;
}

const toJsonContent = (schema: object) => ({ "application/json": { schema } });

const errorSchema = z.object({
  error: z.object({ code: z.enum(Object.keys(ERROR_STATUS)), message: z.string() }),
});

/** Fields named in `path` are path parameters; the others go in the query or body, by `method`. */
function describeInput(method: string, path: string, input: z.ZodType) {
  const { properties = {}, required = [], ...keywords } = toJsonSchema(input, "input");
  const hasBody = method === "POST" || method === "PUT";
  const getLocation = (name: string) => (path.includes(`{${name}}`) ? "path" : hasBody ? "body" : "query");
  const { file, ...otherProperties } = properties;
  const fields = Object.entries(otherProperties);
  const bodyFields = fields.filter(([name]) => getLocation(name) === "body");
  const requiredInBody = required.filter((name) => getLocation(name) === "body");
  const bodySchema = { ...keywords, properties: Object.fromEntries(bodyFields), required: requiredInBody };
  return {
    parameters: fields
      // A file is the entire body, so its accompanying fields are query parameters.
      .filter(([name]) => getLocation(name) !== "body" || (file && name !== "text"))
      .map(([name, schema]) => ({
        name,
        in: getLocation(name).replace("body", "query"),
        required: required.includes(name),
        schema,
      })),
    ...(bodyFields.length > 0 && {
      requestBody: {
        required: requiredInBody.length > 0,
        content: { ...toJsonContent(bodySchema), ...(file && { [FILE_CONTENT_TYPE]: {} }) },
      },
    }),
  };
}

function describeOperation(method: string, path: string, info: RouteInfo) {
  const { name, access, summary, input, output, mediaType = "*/*" } = info;
  return {
    operationId: name,
    summary,
    tags: [name.includes(".") ? name.split(".")[0] : "other"],
    security: access === "anyone" ? [] : [{ token: access === "token" ? [] : [access] }],
    ...(input && describeInput(method, path, input)),
    responses: {
      200: {
        description: "Done.",
        content: output ? toJsonContent(toJsonSchema(output, "output")) : { [mediaType]: {} },
      },
      default: { $ref: "#/components/responses/Refusal" },
    },
  };
}

export function buildOpenApiDocument() {
  const paths: Record<string, Record<string, object>> = {};
  for (const info of routes) {
    const [method = "", path = ""] = info.route.split(" ");
    paths[path] = { ...paths[path], [method.toLowerCase()]: describeOperation(method, path, info) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "ipvet", version: VERSION },
    paths,
    components: {
      securitySchemes: {
        token: {
          type: "http",
          scheme: "bearer",
          description: "Each operation names the minimum role that it requires.",
        },
      },
      responses: {
        Refusal: {
          description: "The request was rejected or failed.",
          content: toJsonContent(toJsonSchema(errorSchema, "output")),
        },
      },
    },
  };
}
