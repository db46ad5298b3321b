// Each view in a real browser, down to numbers that the command line gives too.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { answered, browse, enter, idle, start } from "./harness.js";

const [server, browser] = await Promise.all([start(), browse()]);
after(() => (server.stop(), browser.close()));

/** On a fresh page, which must raise no error and ask no other server. */
function onPage(name, steps) {
  test(name, async () => {
    const [page, faults] = [await browser.newPage({ viewport: { width: 1360, height: 900 } }), []];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on("request", (it) => it.url().startsWith(new URL(server.address).origin) || faults.push(it.url()));
    await page.goto(server.address);
    await idle(page);
    await steps(page);
    await lookAt(page, name);
    assert.deepEqual(faults, []);
    await page.close();
  });
}

/** Nothing may stick out, wide or narrow. `SCREENSHOTS` names a folder for pictures of both. */
async function lookAt(page, name) {
  for (const width of [1360, 380]) {
    await page.setViewportSize({ width, height: 900 });
    if (process.env.SCREENSHOTS) {
      await page.reload().then(() => idle(page));
      await page.screenshot({
        path: join(process.env.SCREENSHOTS, `${name.split(" ")[0]}-${width}.png`),
        fullPage: true,
      });
    }
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `too wide at ${width}`);
  }
}

const json = (line) => JSON.parse(server.shell(`${line} --format json`));
const figure = async (page, label) =>
  parseFloat((await page.locator(`dt:text-matches("^${label}") + dd`).first().innerText()).replaceAll(",", ""));
const commands = async (page) => (await page.getByRole("group", { name: "Command" }).innerText()).split("\n");
const press = (page, name) => answered(page, () => page.getByRole("button", { name, exact: true }).first().click());
const file = (name, text, encoding = "utf8") => ({ name, mimeType: "text/plain", buffer: Buffer.from(text, encoding) });

/** To the four digits that the page shows. */
function assertShown(found, expected) {
  assert.ok(Math.abs(found / expected - 1) < 6e-4, `${found} is not ${expected}`);
}

async function download(page, name) {
  const [saved] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: `Download ${name}` }).click(),
  ]);
  await saved.saveAs(join(server.folder, name));
  return readFileSync(join(server.folder, name), "utf8");
}

onPage("explore gives the command's numbers, and keeps them through a reload and back", async (page) => {
  const time = (more) => json(`collsim run --system sip6 --size 64KiB ${more}`)[0].time_us;
  assertShown(await figure(page, "Time"), time(""));
  await page.getByRole("button", { name: "Pin this result" }).click();
  await answered(page, () => page.getByLabel("Topology").last().selectOption("mesh"));
  await answered(page, () => enter(page.getByLabel("Shape").last(), "4x4"));
  const meshed = time("--set sip.topology=mesh --set sip.shape=[4,4]");
  assertShown(await figure(page, "Time"), meshed);

  await page.locator("polyline").last().dispatchEvent("click");
  await press(page, "A tenth as fast");
  const slowed = await figure(page, "Time");
  assert.ok(slowed > 1.05 * meshed);
  assertShown(slowed, json((await commands(page))[0])[0].time_us);
  await download(page, "system.toml");
  assertShown(slowed, json("collsim run --system system.toml --size 64KiB")[0].time_us);
  assert.equal(await download(page, "table.csv"), server.shell(`${(await commands(page))[1]} --format csv`));
  assert.match(await download(page, "plot.svg"), /^<svg/);

  await page.reload().then(() => idle(page));
  assert.equal(await figure(page, "Time"), slowed);
  await answered(page, () => page.goBack());
  assertShown(await figure(page, "Time"), meshed);
  await press(page, "Open");
  assertShown(await figure(page, "Time"), time(""));
});

onPage("keyboard alone kills a link", async (page) => {
  await answered(page, () => page.getByLabel("Start from").selectOption("package-64"));
  await page.getByLabel("Link", { exact: true }).focus();
  for (const key of ["ArrowDown", "Tab", "Enter", "Tab", "Tab"]) await page.keyboard.press(key);
  await answered(page, () => page.keyboard.press("Enter"));
  const [command] = await commands(page);
  assert.match(command, /down=true/);
  assertShown(await figure(page, "Time"), json(command)[0].time_us);
});

onPage("schedules are proved and timed, and each size has its winner", async (page) => {
  server.shell("collsim verify --system v100x4 --algorithm ring --export ring.xml");
  const ring = readFileSync(join(server.folder, "ring.xml"), "utf8");
  const give = (text) => answered(page, () => page.getByLabel("A schedule").setInputFiles(file("ring.xml", text)));
  await give(ring.replace('type="rrc"', 'type="r"'));
  assert.match(await page.locator("#answer").innerText(), /is wrong.*missing the contribution/s);
  await give(ring);
  assert.match(await page.getByRole("alert").innerText(), /is for 4 ranks/);
  await answered(page, () => page.getByLabel("Start from").selectOption("v100x4"));
  const run = "collsim run --system v100x4 --size 64KiB";
  assertShown(await figure(page, "Time"), json(`${run} --schedule ring.xml`)[0].time_us);
  await press(page, "Remove it");
  await answered(page, () => page.getByLabel("Algorithm").selectOption("nccl,nccl-ring,nccl-tree"));
  const best = json(`${run} --algorithm nccl,nccl-ring,nccl-tree`).find((it) => it.best);
  const cells = await page.locator("tr", { hasText: "65,536" }).locator("td").allInnerTexts();
  assert.equal(cells[1], `${best.algorithm} ${best.protocol}`);
  assertShown(parseFloat(cells[2]), best.time_us);
  assert.equal(await page.locator(".figures figure").count(), 1);
});

onPage("bad input gets the library's words at its field", async (page) => {
  for (const [field, wrong, words, right] of [
    [page.getByLabel("Link bandwidth").first(), "50", /no unit/, "50 GB/s"],
    [page.getByLabel("Sizes of the curves"), "1KiB..huge", /huge/, "1KiB..1MiB"],
  ]) {
    await answered(page, () => enter(field, wrong));
    assert.equal(await field.getAttribute("aria-invalid"), "true");
    assert.match(await page.getByRole("alert").innerText(), words);
    await answered(page, () => enter(field, right));
    assert.equal(await page.getByRole("alert").count(), 0);
  }
  await answered(page, () => enter(page.getByLabel("Link latency").first(), "soon"));
});

onPage("logs give the command's verdict and prediction, and a system to explore", async (page) => {
  const log = server
    .shell("collsim nccl-tests --system abci-v100 --nodes 2 -- all_reduce_perf -b 1K -e 256M -f 8")
    .replace(/.*simulated.*\n/i, "");
  writeFileSync(join(server.folder, "two nodes.log"), log);
  await press(page, "Logs");
  await answered(page, () =>
    page.getByLabel("Choose or drop").setInputFiles(file("two nodes.log", `\ufeff${log}`, "utf16le")),
  );
  await answered(page, () => enter(page.getByLabel("Nodes to predict"), "16"));
  const [check, calibrate, , run] = await commands(page);
  assert.equal(await page.locator("h2").first().innerText(), `✓ ${json(check).summary}`);
  assertShown(await figure(page, "Mean error on rows held out"), json(calibrate).held_out.mean_abs_error_pct);
  assertShown(await figure(page, "Time"), json(run)[0].time_us);
  await press(page, "Explore this system");
  assertShown(await figure(page, "Time"), json("collsim run --system fitted.toml --size 1GiB")[0].time_us);
  await answered(page, () => page.goBack());
});

onPage("hostile names stay text", async (page) => {
  const name = "<img src=x onerror=alert(1)>'\"$(touch made)";
  const system = `[[level]]\nname = "<svg/onload=alert(2)>"\ntopology = "ring"\nshape = [4]\nbandwidth = "1 GB/s"\nlatency = "1 us"\n`;
  await answered(page, () => page.getByLabel("Or a system file").setInputFiles(file(`${name}.toml`, system)));
  assert.match(await page.locator("body").innerText(), /<svg\/onload=alert\(2\)>/);
  await answered(page, () =>
    page.getByLabel("Or a system file").setInputFiles(file(`${name}.toml`, system.replace(/<.*>/, "ring"))),
  );
  await page.getByRole("button", { name: "Pin this result" }).click();
  writeFileSync(join(server.folder, `${name}.toml`), system.replace(/<.*>/, "ring"));
  assertShown(await figure(page, "Time"), json((await commands(page))[0])[0].time_us);
  assert.equal(server.shell("ls made"), "");

  await press(page, "Logs");
  await page
    .getByLabel("Or paste one")
    .fill(`# Collective test starting: all_reduce_perf\n${name}: Test NCCL failure\n`);
  await answered(page, () => page.keyboard.press("Tab"));
  assert.match(await page.locator("#answer").innerText(), /unhealthy.*<img src=x onerror=alert\(1\)>/s);
  assert.equal(await page.locator("img[src=x], [onload]").count(), 0);
});

onPage("training ranks the layouts of a config.json as the command does", async (page) => {
  const shape = {
    hidden_size: 2048,
    intermediate_size: 8192,
    num_hidden_layers: 8,
    num_attention_heads: 16,
    vocab_size: 32000,
  };
  const config = JSON.stringify({ model_type: "llama", max_position_embeddings: 4096, ...shape });
  writeFileSync(join(server.folder, "config.json"), config);
  await press(page, "Training");
  await answered(page, () => enter(page.getByLabel("GPUs"), "8"));
  await answered(page, () => page.getByLabel("Or a config.json").setInputFiles(file("config.json", config)));
  const [command] = await commands(page);
  assert.match(command, /--workload config.json/);
  const ranking = json(command);
  assertShown(await figure(page, "Step"), ranking[0].step_us / 1e6);
  const other = ranking.find(({ parallel }) => !parallel.includes("pp1")) ?? ranking.at(-1);
  await press(page, other.parallel);
  assertShown(await figure(page, "Step"), other.step_us / 1e6);
  assertShown(await figure(page, "Peak memory"), other.peak_memory_mib / 1024);
  assert.equal(await page.locator("figure img").count(), 1);
  await answered(page, () => enter(page.getByLabel("Memory of each"), "1 GiB"));
  assert.match(await page.locator("#answer").innerText(), /it takes more ranks.*does not fit/s);
});

onPage("long work shows progress, stops when cancelled, and gives way to a newer request", async (page) => {
  /** That the server has computed for, in hundredths of a second. */
  const ticks = () => Number(readFileSync(`/proc/${server.pid}/stat`, "utf8").split(" ")[13]);
  await page.evaluate(() => (location.hash = "view=training&training/workload=llama3-405b-8k&training/ranks=16384"));
  await page.getByRole("status").getByText("simulating").waitFor({ timeout: 120_000 });
  await page.getByRole("button", { name: "Cancel" }).click();
  await page.getByRole("status").getByText("Cancelled").waitFor();
  for (let [before, tries] = [-1, 0]; before !== ticks(); tries++) {
    assert.ok(tries < 20, "the server goes on computing");
    before = ticks();
    await setTimeout(500);
  }
  await page.getByRole("button", { name: "Run again" }).click();
  await page.getByRole("button", { name: "Cancel" }).waitFor();
  await press(page, "Explore");
  assertShown(await figure(page, "Time"), json("collsim run --system sip6 --size 64KiB")[0].time_us);
});
