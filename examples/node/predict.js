// Prints a crowd's verdict on each row, as a line of JSON.
//
//   node predict.js HOST:PORT '[{"customer": "000042"}]' [BUNDLE]

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const PATIENCE_MS = 60_000;

const includeDirs = [fileURLToPath(new URL("../../protos", import.meta.url))];
const protos = loadSync("wocbots/v1/aggregator.proto", { includeDirs, defaults: true });
const { AggregatorService } = grpc.loadPackageDefinition(protos).wocbots.v1;

function connect(address, bundle) {
  if (!bundle) return new AggregatorService(address, grpc.credentials.createInsecure());
  const [authority, key, certificate] = ["ca.pem", "key.pem", "cert.pem"].map((name) =>
    readFileSync(join(bundle, name)),
  );
  // A certificate bears its service's name, wherever the service runs.
  return new AggregatorService(address, grpc.credentials.createSsl(authority, key, certificate), {
    "grpc.ssl_target_name_override": "aggregator.service.wocbots",
  });
}

function toValue(cell) {
  if (cell === null) return { nullValue: 0 };
  return typeof cell === "number" ? { numberValue: cell } : { stringValue: String(cell) };
}

function toStruct(row) {
  return { fields: Object.fromEntries(Object.entries(row).map(([name, cell]) => [name, toValue(cell)])) };
}

const [address, rows, bundle] = process.argv.slice(2);
const request = { rows: JSON.parse(rows).map(toStruct) };

connect(address, bundle).predict(request, { deadline: Date.now() + PATIENCE_MS }, (failure, response) => {
  if (failure) {
    console.error(failure.details);
    process.exitCode = 1;
    return;
  }
  for (const verdict of response.verdicts) console.log(JSON.stringify(verdict));
});
