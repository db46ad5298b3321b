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
      assertShown(await user.figure("Cost"), user.json("collsim design design.toml").best.cost);
      await user.drop(server.write("mine.toml", file.replace("8000", "1")));
      assert.equal(await user.headline(), "✗ No design keeps the limits.");
      await user.choose("Start from", "");
    },
  );
}
