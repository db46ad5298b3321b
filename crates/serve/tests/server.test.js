// Whom the server answers, and what it will not do.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";

import { start } from "./harness.js";

const server = await start();
after(server.stop);
const { origin, searchParams } = new URL(server.address);
const token = searchParams.get("token");

async function status(path, headers = {}) {
  const [response] = await once(request(origin + path, { headers, agent: false }).end(), "response");
  return response.resume().statusCode;
}

async function call(command, options) {
  const response = await fetch(`${origin}/${token}/call`, {
    method: "POST",
    body: JSON.stringify({ command, options }),
  });
  return JSON.parse((await response.text()).trim().split("\n").at(-1));
}

test("it listens on this machine only, and answers through a forwarded port", async () => {
  assert.match(server.address, /^http:\/\/127\.0\.0\.1:\d+\/\?token=[0-9a-f]{32}$/);
  assert.equal(await status(`/?token=${token}`), 200);
  assert.equal(await status(`/${token}/main.js`, { host: "localhost:9000", origin: "http://localhost:9000" }), 200);
});

test("a request without the token, or with a foreign host or origin, is refused", async () => {
  for (const path of ["/", "/?token=", `/?token=${token}0`, "/x/main.js", "/x/call"])
    assert.equal(await status(path), 403, path);
  for (const headers of [
    { host: "example.com" },
    { host: "localhost.example.com" },
    { origin: "http://example.com" },
    { origin: "null" },
    { origin: "http://127.0.0.1:1" },
  ]) {
    assert.equal(await status(`/?token=${token}`, headers), 403, JSON.stringify(headers));
  }
});

test("no file that a request names is read or written", async () => {
  const files = {
    "own": server.shell("collsim show --system sip6"),
    "config.json": "{}",
    "order": "1 0",
    "fat-tree": "broken",
  };
  Object.entries(files).forEach(([name, text]) => writeFileSync(join(server.folder, name), text));
  const run = { system: "sip6", size: "1KiB" };
  const log = { name: "log", text: server.shell("collsim nccl-tests --system v100x4 -- all_reduce_perf -b 1M -e 1M") };
  const design = (keys, work = 'collective = "all_reduce"\nsize = "1 KiB"') => `${keys}\n[goal]\n[[mix]]\n${work}\n`;
  for (const [command, options] of [
    ["show", { system: "./own" }],
    ["show", { system: "-" }],
    ["run", { ...run, placement: "order" }],
    ["run", { ...run, schedule: "own" }],
    ["run", { ...run, plot: "new.svg" }],
    ["run", { ...run, trace: "new.json" }],
    ["verify", { schedule: "own" }],
    ["verify", { system: "v100x4", algorithm: "ring", export: "new.xml" }],
    ["verify", { system: "v100x4", algorithm: "ring", chakra: "new" }],
    ["describe", { system: "sip6", plot: "new.svg" }],
    ["check", { files: ["."] }],
    ["check", { files: [log], out: "new" }],
    ["validate", { system: "v100x4", files: ["own"] }],
    ["calibrate", { files: [log], out: "new.toml" }],
    ["calibrate", { files: [log], pool: ["./own"] }],
    ["train", { system: "h100x8", workload: "sequence = 8\nglobal_batch = 8\n[model]\nconfig = 'config.json'\n" }],
    ["train", { system: "h100x8", workload: "qwen15-1.8b-8k", parallel: "dp8", chakra: "new" }],
    ["design", { study: "./own" }],
    ["design", { study: design('system = "./own"') }],
    ["design", { study: design('system = "sip6"\nschedule = "own"') }],
    ["design", { study: design('system = "sip6"\nplacement = "order"') }],
    ["design", { study: design('system = "sip6"', 'trace = "./own"') }],
    ["design", { study: design('system = "sip6"', 'workload = "./own"') }],
    ["design", { study: design('system = "sip6"'), out: "new" }],
  ]) {
    assert.match((await call(command, options)).error.text, /no file is opened here/, JSON.stringify(options));
  }
  assert.match((await call("show", { system: "own" })).error.text, /unknown system/);
  assert.equal((await call("show", { system: "fat-tree" })).answer.result.ranks, 1024);
  assert.match((await call("sweep", { study: "topologies" })).error.text, /has only/);
  assert.deepEqual(readdirSync(server.folder).sort(), Object.keys(files).sort());
});

test("of the files beside the page's own, none is served", async () => {
  assert.equal(await status(`/${token}/explore/index.js`), 200);
  for (const name of ["..%2FCargo.toml", "explore", "missing.js"]) assert.equal(await status(`/${token}/${name}`), 404);
});

test("the vendored library is the pinned package, unchanged", () => {
  const [copy, original] = ["../page/vendor/lit-html/", "../node_modules/lit-html/"].map(
    (it) => new URL(it, import.meta.url),
  );
  const names = readdirSync(copy, { recursive: true }).filter((name) => name !== "directives");
  assert.ok(names.includes("LICENSE") && names.includes("lit-html.js"));
  for (const name of names)
    assert.ok(readFileSync(new URL(name, copy)).equals(readFileSync(new URL(name, original))), name);
});

test("an upload past the limit is refused", async () => {
  assert.match((await call("check", { files: [{ text: "x".repeat(2 ** 25) }] })).error.text, /limit of 32 MiB/);
});
