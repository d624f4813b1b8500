// Shows /openapi.json.

import { fill, h } from "./dom.js";

const { info, paths, components } = await (await fetch("/openapi.json")).json();

// A guard writes no answers of its own.
const isGuard = "/v1/embeddings" in paths;
const TO_ANSWER = { question: "How many moons has Neptune?" };
const TO_CHECK = { answer: "Refunds take a day.", passages: ["Refunds take five days."] };

function type(schema) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return h("a", { href: `#${name}` }, name);
  if (schema.anyOf) return schema.anyOf.map((one, place) => [place > 0 && " | ", type(one)]);
  if (schema.items) return ["list of ", type(schema.items)];
  const values = schema.enum ?? ("const" in schema ? [schema.const] : null);
  return values?.map((value) => JSON.stringify(value)).join(" | ") ?? schema.type ?? "any";
}

// Descriptions mark code with backticks.
const prose = (text = "") =>
  text.split("`").map((part, place) => (place % 2 ? h("code", part) : part));

function card(id, title, description, rows) {
  const row = ([name, schema, note]) =>
    h("tr", h("th", h("code", name)), h("td", type(schema)), h("td.quiet", prose(note)));
  const [about, table] = [h("p", prose(description)), h("table", rows.map(row))];
  return h("section.card.stack.tight", { id }, title, description && about, rows.length > 0 && table);
}

function operation(path, method, { description, parameters = [], requestBody, responses }) {
  const bodies = [["body", requestBody], ...Object.entries(responses)]
    .map(([name, body]) => [name, body?.content?.["application/json"]?.schema])
    .filter(([, schema]) => schema);
  const title = h("h2.row", h("span.tag", method.toUpperCase()), h("code", path));
  const given = parameters.map((one) => [one.name, one.schema, one.description]);
  return card(`${method}${path}`, title, description, [...given, ...bodies]);
}

function shape([name, { description, properties = {}, required = [] }]) {
  const rows = Object.entries(properties).map(([field, schema]) => [
    required.includes(field) ? field : `${field}?`,
    schema,
    schema.description,
  ]);
  return card(name, h("h2", name), description, rows);
}

const EXAMPLES = [
  [
    "Send a question",
    `ID=$(curl -s ${location.origin}/v1/${isGuard ? "checks" : "decisions"} \\
  -H "Authorization: Bearer $DEMUR_API_KEY" -H 'Content-Type: application/json' \\
  -d '${JSON.stringify(isGuard ? TO_CHECK : TO_ANSWER)}' \\
  | tee /dev/stderr | python3 -c 'import json, sys; print(json.load(sys.stdin)["id"])')`,
  ],
  [
    "Fetch its review, which is null until a reviewer has dealt with it",
    `curl -s ${location.origin}/v1/decisions/$ID -H "Authorization: Bearer $DEMUR_API_KEY"`,
  ],
];

fill(
  document.querySelector("main"),
  h("h1", `Routes of demur ${info.version}`),
  h("p", info.description),
  h(
    "section.card.stack.tight.examples",
    EXAMPLES.map(([title, command]) => [h("h2", title), h("pre", command)]),
  ),
  Object.entries(paths).map(([path, methods]) =>
    Object.entries(methods).map(([method, details]) => operation(path, method, details)),
  ),
  h("h1", "Shapes"),
  Object.entries(components.schemas).map(shape),
);
