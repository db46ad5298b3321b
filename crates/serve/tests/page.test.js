// Each view in real browsers, down to numbers that the command line gives too. Firefox comes through a forwarded port.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { BROWSERS, browse, forwarded, start } from "./harness.js";
import { designTests } from "./page/design.js";
import { exploreTests } from "./page/explore.js";
import { formTests } from "./page/forms.js";
import { logsTests } from "./page/logs.js";
import { trainingTests } from "./page/training.js";
import { User } from "./user.js";

const server = await start();
after(server.stop);

/** Nothing may stick out, wide or narrow, and each control has a label. `SCREENSHOTS` names a folder for pictures. */
async function lookAt({ page, idle }, name) {
  await page.bringToFront();
  for (const width of [1360, 380]) {
    await page.setViewport({ width, height: 900 });
    if (process.env.SCREENSHOTS) {
      await page.reload().then(idle);
      const path = join(process.env.SCREENSHOTS, `${name.replace(/\W+/g, "-").slice(0, 40)}-${width}.png`);
      await page.screenshot({ path, fullPage: true });
    }
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `too wide at ${width}`);
  }
  const isAskew = (all) => all.some((it) => Math.abs(it.clientHeight - it.parentNode.querySelector("img").height) > 1);
  assert.ok(!(await page.$$eval("figure svg", isAskew)), "links are not where their picture shows them");
  const unlabelled = (all) => all.filter((it) => it.labels.length === 0 && !it.ariaLabel).map((it) => it.id);
  assert.deepEqual(await page.$$eval("input, select, textarea", unlabelled), []);
}

for (const [kind, { executablePath }] of Object.entries(BROWSERS)) {
  const isFirefox = kind === "Firefox";
  const skip = isFirefox && !executablePath && !process.env.COLLSIM_REQUIRE_PEERS && "it is not installed";

  describe(kind, { skip }, () => {
    let browser;
    before(async () => (browser = await browse(kind)));
    after(() => browser?.close());

    /** On a fresh page at the address's `hash`, with an empty store. Firefox runs those that are `inBoth`. */
    function onPage(name, { hash = "", inBoth = false, isForwarded = isFirefox }, steps) {
      if (isFirefox && !inBoth) return;
      test(name, async (test) => {
        const downloadBehavior = { policy: "allow", downloadPath: join(server.folder, "downloads") };
        const [context, faults] = [await browser.createBrowserContext({ downloadBehavior }), []];
        test.after(() => context.close());
        const address = isForwarded ? await forwarded(server.address) : server.address;
        const user = Object.assign(await User.at(context, `${address}#${hash}`, server, faults), { isFirefox });
        await steps(user, server);
        await lookAt(user, `${kind[0]} ${name}`);
        assert.deepEqual(faults, []);
      });
    }

    [formTests, exploreTests, logsTests, trainingTests, designTests].forEach((tests) => tests(onPage));
  });
}
