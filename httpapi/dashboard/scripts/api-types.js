// Writes the API's types from the OpenAPI document. They are not committed, so they cannot be stale.
import { readFileSync, writeFileSync } from "node:fs";
import generate, { astToString } from "openapi-typescript";

const document = JSON.parse(readFileSync("../../docs/openapi.json", "utf8"));
const routes = Object.entries(document.paths)
  .filter(([path]) => path.startsWith("/api/v1/"))
  .flatMap(([path, methods]) =>
    Object.entries(methods).map(
      ([method, { operationId }]) => `"${method.toUpperCase()} ${path.slice("/api/v1".length)}": operations["${operationId}"];`,
    ),
  );
const types = astToString(await generate(document, { defaultNonNullable: false }));
writeFileSync("src/api/schema.d.ts", `${types}\nexport interface Routes {\n${routes.join("\n")}\n}\n`);
