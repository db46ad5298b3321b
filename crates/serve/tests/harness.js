// The built binary as a server and as a command, and a browser for it.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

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
    stop: () => (server.kill(), rmSync(folder, { recursive: true })),
  };
}

export function browse() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

/** Does `action`, and waits until the page has answered the address that it leads to. */
export async function answered(page, action) {
  await page.evaluate(() => {
    window.hasMoved = new Promise((resolve) => addEventListener("hashchange", () => resolve(), { once: true }));
  });
  await action();
  await page.evaluate(() => window.hasMoved);
  await idle(page);
}

export const idle = (page) => page.waitForSelector("#answer[aria-busy=false]", { state: "attached", timeout: 240_000 });

export async function enter(field, text) {
  await field.fill(text);
  await field.press("Enter");
}
