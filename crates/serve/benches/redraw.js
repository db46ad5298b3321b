// How long a change to a 64-chip package takes, from the field's change until its pictures are painted.

import { browse, start } from "../tests/harness.js";

const CHANGES = 30;

const [server, browser] = await Promise.all([start("release"), browse("Chromium")]);
const page = await browser.newPage();
await page.goto(`${server.address}#view=explore&explore/system=package-64`);
await page.waitForSelector("#answer[aria-busy=false]");

async function redraw([name, value]) {
  const [answer, started] = [document.getElementById("answer"), performance.now()];
  const done = new Promise((resolve) => {
    new MutationObserver(() => answer.ariaBusy === "false" && resolve()).observe(answer, {
      attributeFilter: ["aria-busy"],
    });
  });
  if (name === "fault")
    location.hash += `&explore/fault=[{"level":"package","link":[0,1],"bandwidth_factor":${value}}]`;
  else Object.assign(document.getElementById(`field:${name}`), { value }).dispatchEvent(new Event("change"));
  await done;
  await Promise.all([...document.images].map((image) => image.decode()));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  if (document.getElementById("error")) throw new Error(document.getElementById("error").textContent);
  return performance.now() - started;
}

console.log("| change | median ms | worst ms |\n|---|--:|--:|");
for (const [label, name, value] of [
  ["the links' bandwidth", "package.bandwidth", (round) => `${101 + round} GB/s`],
  ["one link slowed", "fault", (round) => 0.5 + round / 100],
]) {
  const times = [];
  for (let round = 0; round < CHANGES; round++) times.push(await page.evaluate(redraw, [name, value(round)]));
  times.sort((a, b) => a - b);
  console.log(`| ${label} | ${times[CHANGES / 2].toFixed(0)} | ${times.at(-1).toFixed(0)} |`);
}
await browser.close();
server.stop();
