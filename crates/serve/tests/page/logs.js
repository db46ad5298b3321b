import assert from "node:assert/strict";
import { dirname } from "node:path";

import { assertShown } from "../user.js";

const hash = "view=logs&logs/scale=4";

/** Of two nodes, as if it were measured. `more` are further options of the simulation. */
const logOf = (server, more = "") =>
  server
    .shell(`collsim nccl-tests --system abci-v100 --nodes 2 ${more} -- all_reduce_perf -b 1K -e 256M -f 8`)
    .replace(/.*simulated.*\n/i, "");

/** It has no times, so that nothing is fitted. */
const failure = (host) => `# Collective test starting: all_reduce_perf\n${host}: Test NCCL failure\n`;

const filesOf = (user) => user.texts("[aria-label='Files given'] span");

export function logsTests(onPage) {
  onPage(
    "logs give the command's verdict and prediction, whose question carries over to explore",
    { hash },
    async (user, server) => {
      await user.give("Choose or drop", server.write("two nodes.log", `\ufeff${logOf(server)}`, "utf16le"));
      await user.enter("Nodes to predict", "16");
      await user.choose("Collective", "all_gather");
      await user.enter("Size", "1,5MiB");
      assert.match(await user.complaint(), /^Size: .* is not one size/);
      await user.enter("Size", "8MiB");
      const [check, calibrate, , run] = await user.commands();
      assert.equal(await user.headline(), `✓ ${user.json(check).summary}`);
      assertShown(await user.figure("Mean error on rows held out"), user.json(calibrate).held_out.mean_abs_error_pct);
      const [{ time_us, collective, ranks }] = user.json(run);
      assert.deepEqual([collective, ranks], ["all_gather", 64]);
      assert.match(await user.text("#details"), /a prediction for 16 nodes/);
      assertShown(await user.figure("Time"), time_us);

      await user.press("Explore this system");
      assert.match(await user.headline(), /all_gather of 8 MiB .* on 64 ranks/);
      assertShown(await user.figure("Time"), time_us);
      await user.answered(() => user.page.evaluate(() => history.back()));
    },
  );

  onPage("logs of one name are all kept, and each can be removed", { hash, inBoth: true }, async (user, server) => {
    await user.drop(server.write("a/nccl.log", failure("node7")));
    await user.drop(server.write("b/nccl.log", logOf(server)));
    await user.drop(server.write("c/nccl.log", ""));
    await user.drop(server.write("a/nccl.log", failure("node7")));
    assert.deepEqual(await filesOf(user), ["nccl.log", "nccl.log (2)", "nccl.log (3)"]);
    assert.match(await user.headline(), /^✗ unhealthy/);
    await user.press("Remove", 2);
    await user.press("Remove", 0);
    assert.deepEqual(await filesOf(user), ["nccl.log (2)"]);
    assert.match(await user.headline(), /^✓ healthy/);
  });

  onPage("a folder of logs is dropped on any view, or chosen", { hash: "view=design" }, async (user, server) => {
    const names = [...Array(120).keys()].map((host) => `fleet/n${100 + host}/nccl.log`);
    server.write("fleet/z.bin", "\0\0");
    const [first] = [...names, "fleet/.hidden/nccl.log"].map((name) => server.write(name, failure(name.split("/")[1])));
    await user.drop(dirname(dirname(first)));
    assert.deepEqual(await filesOf(user), [...names, "fleet/z.bin"]);
    assert.match(await user.text("#lead"), /unhealthy.*121 files/s);
    await user.press("Remove all");
    assert.equal(await user.page.evaluate(() => document.activeElement.name), "files");
    await user.give("Or a folder", dirname(first));
    assert.deepEqual(await filesOf(user), ["n100/nccl.log"]);
  });
}
