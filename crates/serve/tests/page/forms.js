// What holds in every view: typing, messages, and work that takes long.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

import { assertShown, until } from "../user.js";

export function formTests(onPage) {
  onPage("a field that is in use keeps its selection, its caret and its text", { inBoth: true }, async (user) => {
    const { keyboard } = user.page;
    await user.enter("Sizes of the curves", "512");
    const size = await user.field("Size");
    await user.enter("Size", "1KiB");
    await keyboard.type("128");
    assert.equal(await user.value("Sizes of the curves"), "128");

    await user.answered(() => user.type("Link latency", "70 ns"));
    await keyboard.press("Home");
    await keyboard.type("1");
    await user.answered(() => keyboard.press("Enter"));
    assert.match((await user.commands())[1], /cube.latency=170 ns.*--size 128$/);
    assert.ok(await size.evaluate((it) => it.isConnected));

    await user.enter("Shape", "2 x 2", -1);
    await keyboard.type("9 GB/s");
    assert.equal(await user.value("Link bandwidth", -1), "9 GB/s");
    await user.answered(() => keyboard.press("Enter"));
    await user.enter("Link bandwidth", "", -1);
    assert.equal(await user.value("Link bandwidth", -1), user.json("collsim show --system sip6").level[1].bandwidth);
  });

  onPage("a slow click lands although the answer changes under it", { inBoth: true }, async (user) => {
    await user.type("Size", "1GiB");
    const { x, y } = await (await user.find("button", "Pin this result")).clickablePoint();
    await user.page.mouse.move(x, y);
    await user.page.mouse.down();
    // The new answer has a note, which pushes the button down.
    await user.page.waitForNetworkIdle();
    await user.page.mouse.up();
    await user.page.waitForSelector("td");
    await until(async () => (await user.text("#answer")).includes("all_reduce of 1 GiB by lrab"), "the pin");
    await user.idle();
  });

  onPage("numbers are read as people write them", {}, async (user) => {
    await user.enter("Sizes of the curves", "1KiB");
    await user.enter("Shape", "3 X 3", -1);
    await user.enter("Link cost", "$1,400", -1);
    await user.enter("Link bandwidth", "1,000 Gb/s", -1);
    await user.enter("Size", "1,024");
    const settings = "--set sip.shape=[3,3] --set sip.link_cost=1400 --set sip.bandwidth=1000Gb/s";
    assertShown(await user.figure("Time"), user.json(`collsim run --system sip6 ${settings} --size 1024`)[0].time_us);
    assert.equal(await user.figure("Cost"), 18 * 1400);
  });

  onPage("a mistake gets a plain message at its own field, and at no other", { inBoth: true }, async (user) => {
    for (const [label, wrong, words, right] of [
      ["Sizes of the curves", "1KiB..huge", /huge/, "1KiB"],
      ["Link bandwidth", "50", /no unit/, "50 GB/s"],
      ["Ranks", "many", /not a whole number/, "96"],
      ["Shape", "4 by 4", /not a shape/, "4x4"],
      ["One KEY=VALUE a line", "sip.latency=soon", /soon/, ""],
    ]) {
      await user.enter(label, wrong);
      const complaint = await user.complaint();
      assert.ok(complaint.startsWith(`${label}: `) && !/--|u32/.test(complaint), complaint);
      assert.match(complaint, words);
      await user.enter(label, right);
      assert.equal(await user.complaint(), "");
    }
    await user.enter("Link latency", "soon");
    await user.enter("Size", "2KiB");
    assert.match(await user.complaint(), /^Link latency: /);
    assert.equal(await user.headline(), "There is no answer.");
  });

  onPage("hostile names stay text", {}, async (user, server) => {
    const name = "<img src=x onerror=alert(1)>'\"$(touch made)";
    const system = `[[level]]\nname = "<svg/onload=alert(2)>"\ntopology = "ring"\nshape = [4]\nbandwidth = "1 GB/s"\nlatency = "1 us"\n`;
    await user.give("Or a system file", server.write(`${name}.toml`, system));
    assert.match(await user.text("body"), /<svg\/onload=alert\(2\)>/);
    await user.give("Or a system file", server.write(`${name}.toml`, system.replace(/<.*>/, "ring")));
    await user.click("Pin this result");
    assertShown(await user.figure("Time"), user.json((await user.commands())[0])[0].time_us);
    assert.equal(server.shell("ls made"), "");

    await user.press("Logs");
    await user.enter("Or paste one", `# Collective test starting: all_reduce_perf\n${name}: Test NCCL failure\n`);
    assert.match(await user.text("#answer"), /unhealthy.*<img src=x onerror=alert\(1\)>/s);
    assert.equal(await user.page.$("img[src=x], [onload]"), null);
  });

  const tiny = "explore/sizes=1KiB";
  onPage(
    "the asked size comes first, curves as they come, and small questions pass",
    { hash: tiny },
    async (user, server) => {
      const question =
        "explore/system=fat-tree&explore/collective=all_to_all&explore/fidelity=packets&explore/ranks=64";
      await user.page.evaluate(
        (hash) => (location.hash = hash),
        `${question}&explore/size=1KiB&explore/sizes=1KiB,2GiB,3GiB,4GiB`,
      );
      await until(async () => /all_to_all of 1 KiB takes/.test(await user.headline()), "the time");
      await until(async () => /so far.*at 1 KiB/s.test(await user.text("#answer")), "the first point");

      const other = await user.anotherTab("explore/system=v100x4");
      assertShown(await other.figure("Time"), user.json("collsim run --system v100x4 --size 64KiB")[0].time_us);
      await user.page.bringToFront();
      assert.match(await user.text("[role=status]"), /simulating/);

      await user.click("Cancel");
      await until(async () => /Cancelled/.test(await user.text("[role=status]")), "the cancellation");
      /** That the server has computed for, in hundredths of a second. */
      const ticks = () => Number(readFileSync(`/proc/${server.pid}/stat`, "utf8").split(" ")[13]);
      for (let [before, tries] = [-1, 0]; before !== ticks(); tries++) {
        assert.ok(tries < 20, "the server goes on computing");
        before = ticks();
        await setTimeout(500);
      }
      await user.click("Run again");
      await user.page.waitForSelector("progress");
      await user.enter("Sizes of the curves", "1KiB..2KiB");
      assert.equal(await user.text("[role=status]"), "");
    },
  );
}
