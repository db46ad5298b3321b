import assert from "node:assert/strict";

import { assertShown } from "../user.js";

export function designTests(onPage) {
  onPage(
    "a design's search gives the command's winner, its front, and a system to explore",
    { hash: "view=design", inBoth: true },
    async (user, server) => {
      await user.answered(async () => (await user.field("torus")).click());
      await user.enter("Wire", "8,000");
      await user.enter("Link bandwidths", "10..400 GB/s");
      const file = await user.download("design.toml");
      const { best, front } = user.json((await user.commands())[0]);
      assert.ok(best.wire_gb_s <= 8000 && best.set["package.topology"] === "ring");
      assert.ok((await user.headline()).includes(best.design));
      assert.deepEqual(
        await user.texts("tbody td:first-child"),
        front.map((it) => it.design),
      );
      assert.match(await user.download("plot.svg"), /^<svg/);
      await user.press("Explore this design");
      assertShown(await user.figure("Time"), best.time_us);

      await user.press("Design");
      await user.choose("Minimize", "cost");
      assert.match(await user.complaint(), /^Minimize: no level of the system has a price/);
      await user.enter("Link cost per", "$2");
      await user.download("design.toml");
      const { cost } = user.json("collsim design design.toml").best;
      assertShown(await user.figure("Cost"), cost);
      assert.ok((await user.headline()).includes(`costs ${cost.toLocaleString("en")},`));
      await user.drop(server.write("mine.toml", file.replace("8000", "1")));
      assert.equal(await user.headline(), "✗ No design keeps the limits.");
      await user.choose("Start from", "");
    },
  );

  onPage("a list of rates may have thousands, and a miss names its limit", { hash: "view=design" }, async (user) => {
    for (const [typed, rates] of [
      ["100,200 GB/s", '["100 GB/s","200 GB/s"]'],
      ["1,600, 10,000 Gb/s", '["1600 Gb/s","10000 Gb/s"]'],
    ]) {
      await user.enter("Link bandwidths", typed);
      assert.ok((await user.download("design.toml")).includes(`bandwidth = ${rates}`), typed);
    }
    await user.enter("Wire", "1k");
    assert.match(await user.text("#lead"), /needs 12,800 where the limit “Wire, GB\/s” is 1,000/);
  });
}
