// The built binary as a server and as a command, a forwarded port to it, and the browsers.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";

import { launch } from "puppeteer-core";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

/** With a folder of its own to run in. */
export async function start(profile = "debug") {
  const binary = process.env.COLLSIM ?? join(ROOT, "target", profile, "collsim");
  const folder = mkdtempSync(join(tmpdir(), "collsim-"));
  const server = spawn(binary, ["serve", "--port", "0", "--no-open"], {
    cwd: folder,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const [address] = await once(createInterface(server.stdout), "line");
  const env = { ...process.env, PATH: `${dirname(binary)}:${process.env.PATH}` };
  return {
    address,
    folder,
    pid: server.pid,
    shell: (line) => spawnSync("sh", ["-c", line], { cwd: folder, env, encoding: "utf8" }).stdout,
    /** Gives the file's whole path. */
    write(name, text, encoding = "utf8") {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text, encoding);
      return join(folder, name);
    },
    stop: () => (server.kill(), rmSync(folder, { recursive: true })),
  };
}

/** As `ssh -L` does: gives the same address with another port, which leads to the server's. */
export async function forwarded(address) {
  const url = new URL(address);
  const port = Number(url.port);
  const forwarder = createServer((near) => pipeline(near, connect(port, "127.0.0.1"), near, () => near.destroy()));
  await once(forwarder.listen(0, "127.0.0.1").unref(), "listening");
  return Object.assign(url, { hostname: "localhost", port: forwarder.address().port }).href;
}

const onPath = (...names) =>
  names.map((name) => spawnSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).stdout.trim()).find(Boolean);

/** How each is launched. One that is not installed has no path. */
export const BROWSERS = {
  Chromium: {
    browser: "chrome",
    executablePath: process.env.CHROMIUM ?? onPath("chromium"),
    args: process.getuid?.() === 0 ? ["--no-sandbox"] : [],
  },
  Firefox: {
    browser: "firefox",
    executablePath: process.env.FIREFOX ?? onPath("firefox-esr", "firefox"),
    // The panel would take the focus from the page.
    extraPrefsFirefox: { "browser.download.alwaysOpenPanel": false },
  },
};

export const browse = (name) => launch({ ...BROWSERS[name], defaultViewport: { width: 1360, height: 900 } });
