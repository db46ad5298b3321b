import assert from "node:assert/strict";

import { assertShown, until } from "../user.js";

/** With curves of one point, which keeps a test short. */
const brief = (system, more = "") => `explore/system=${system}&explore/sizes=1KiB&${more}`;

const timeOf = (user, options) => user.json(`collsim run --size 64KiB ${options}`)[0].time_us;
const faultsOf = (user) => user.texts("[aria-label=Faults] span");
const pinsOf = (user) => user.page.$$eval("td input", (all) => all.map((it) => it.value));

async function pin(user) {
  const before = (await pinsOf(user)).length;
  await user.click("Pin this result");
  await until(async () => (await pinsOf(user)).length > before, "the pin");
}

export function exploreTests(onPage) {
  onPage(
    "explore gives the command's numbers, and keeps them through a reload and back",
    { inBoth: true, isForwarded: true },
    async (user, server) => {
      const [{ time_us, explanation }] = user.json("collsim run --system sip6 --size 64KiB --explain");
      assertShown(await user.figure("Time"), time_us);
      assert.match(await user.headline(), /^One all_reduce of 64 KiB takes [\d.]+ µs on 96 ranks\.$/);
      const lead = await user.text("#lead");
      assert.ok(
        lead.includes(`${explanation.times_bound.toFixed(2)} times the lower bound`) &&
          lead.includes(explanation.bottleneck),
      );
      await pin(user);
      await user.choose("Topology", "mesh", -1);
      await user.enter("Shape", "4x2", -1);
      const meshed = timeOf(user, "--system sip6 --set sip.topology=mesh --set sip.shape=[4,2]");
      assertShown(await user.figure("Time"), meshed);

      await user.clickLink("sip: rank 10 to rank 26");
      await user.press("A tenth as fast");
      const slowed = await user.figure("Time");
      assert.ok(slowed > 1.05 * meshed);
      assertShown(slowed, user.json((await user.commands())[0])[0].time_us);
      await user.download("system.toml");
      assertShown(slowed, timeOf(user, "--system system.toml"));
      assert.equal(await user.download("table.csv"), server.shell(`${(await user.commands())[1]} --format csv`));
      assert.match(await user.download("plot.svg"), /^<svg/);

      await user.page.reload().then(user.idle);
      assert.equal(await user.figure("Time"), slowed);
      await user.answered(() => user.page.evaluate(() => history.back()));
      assertShown(await user.figure("Time"), meshed);
      await user.press("Open");
      assertShown(await user.figure("Time"), time_us);
    },
  );

  onPage(
    "a download or a pin right after typing is of what is on the screen",
    { hash: brief("package-64"), inBoth: true },
    async (user) => {
      await user.type("Link bandwidth", "25 GB/s");
      assert.match(await user.download("system.toml"), /"25 GB\/s"/);
      await user.idle();
      await user.type("Link bandwidth", "30 GB/s");
      await pin(user);
      assert.deepEqual(await pinsOf(user), ["package-64; package.bandwidth=30 GB/s"]);
      assertShown(
        parseFloat((await user.texts("td"))[2]),
        timeOf(user, "--system package-64 --set package.bandwidth=30GB/s"),
      );

      await user.idle();
      await user.type("Link bandwidth", "fast");
      await user.press("Pin this result");
      assert.ok(!(await user.texts("button")).some((name) => /Download|Pin/.test(name)));
      await user.enter("Link bandwidth", "35 GB/s");
      assert.equal((await pinsOf(user)).length, 1);
    },
  );

  onPage("the call stays when another system is loaded", { hash: brief("package-64") }, async (user, server) => {
    await user.choose("Collective", "all_to_all");
    await user.choose("Algorithm", "bruck");
    await user.enter("Link latency", "50 ns");
    const time = await user.figure("Time");
    await user.drop(server.write("saved.toml", await user.download("system.toml")));
    assert.deepEqual([await user.value("Start from"), await user.value("Algorithm")], ["saved.toml", "bruck"]);
    assert.equal(await user.figure("Time"), time);
  });

  onPage(
    "faults of a file, of other keys and of clicks are one list",
    { hash: brief("v100x4") },
    async (user, server) => {
      const fault = "fault=[{link=[1,0],bandwidth_factor=0.5}]";
      await user.give(
        "Or a system file",
        server.write("faulty.toml", server.shell(`collsim show --system package-64 --set '${fault}'`)),
      );
      assert.deepEqual(await faultsOf(user), ["link=[1,0], bandwidth_factor=0.5"]);
      await user.clickLink("package: rank 0 to rank 1");
      await user.press("Half as fast");
      assertShown(await user.figure("Time"), timeOf(user, "--system faulty.toml"));
      await user.press("Mend");
      assert.deepEqual(await faultsOf(user), []);
      assertShown(await user.figure("Time"), timeOf(user, "--system package-64"));

      await user.enter("Link latency", "1 us");
      await user.enter("One KEY=VALUE", 'fault=[{rank=9, delay="5 us"}]\nlevel.0.latency=2 us');
      assert.equal(await user.value("Link latency"), "2 us");
      await user.clickLink("package: rank 2 to rank 3");
      await user.press("Dead");
      assert.deepEqual(await faultsOf(user), ['rank=9, delay="5 us"', 'level="package", link=[2,3], down=true']);
      await user.enter("Link latency", "3 us");
      assert.equal(await user.value("One KEY=VALUE"), "");
      const faults = `'fault=[{rank=9,delay="5 us"},{link=[2,3],down=true}]'`;
      assertShown(
        await user.figure("Time"),
        timeOf(user, `--system package-64 --set package.latency=3us --set ${faults}`),
      );
    },
  );

  onPage("several sizes are refused where one is asked for", { hash: brief("v100x4") }, async (user) => {
    for (const sizes of ["1,5MiB", "1MiB..1GiB"]) {
      await user.enter("Size", sizes);
      assert.match(await user.complaint(), /^Size: .* is not one size/);
      assert.equal(await user.page.$("dd"), null);
    }
    await user.enter("Size", "1.5MiB");
    assert.match(await user.headline(), /of 1.5 MiB/);
  });

  onPage(
    "pins are shared by tabs, told apart and renamed, and none is lost",
    { hash: brief("v100x4"), inBoth: true },
    async (user, server) => {
      const other = await user.anotherTab(brief("mi300x8"));
      await user.page.bringToFront();
      await pin(user);
      await other.page.bringToFront();
      await until(async () => (await pinsOf(other)).length === 1, "the other tab's pin");
      for (const folder of ["v100x4", "h100x8"]) {
        await other.give("Or a system file", server.write(`${folder}/system.toml`, `base = "${folder}"\n`));
        await pin(other);
      }
      await other.page.close();
      await user.page.bringToFront();
      await until(async () => (await pinsOf(user)).length === 3, "the other tab's pins");
      await user.click("Unpin");
      await until(async () => (await pinsOf(user)).length === 2, "the unpinning");
      await user.page.click("td input");
      await user.page.keyboard.press("End");
      await user.page.keyboard.type(", mine\n");
      await user.page.reload().then(user.idle);
      assert.deepEqual(await pinsOf(user), ["system.toml, mine", "system.toml (2)"]);
    },
  );

  onPage(
    "the middle of a link belongs to that link, and a slowed one is marked",
    { hash: brief("package-64"), inBoth: true },
    async (user) => {
      const missed = await user.page.$$eval(".link", (lines) =>
        lines
          .filter((line) => line.points.length === 2)
          .map((line) => {
            line.scrollIntoView({ block: "center" });
            const { x, y, width, height } = line.getBoundingClientRect();
            return document.elementFromPoint(x + width / 2, y + height / 2) !== line;
          }),
      );
      assert.deepEqual(missed, Array(2 * 56).fill(false));
      await user.clickLink("package: rank 11 to rank 19");
      assert.equal(await user.text("dialog h2"), "package: rank 11 to rank 19");
      await user.press("Half as fast");
      assert.deepEqual(await user.texts(".slowed"), ["×0.5"]);
      const underMark = (mark) => {
        mark.scrollIntoView({ block: "center" });
        const { x, y, width, height } = mark.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height / 2).textContent;
      };
      assert.match(await user.page.$eval(".slowed", underMark), /^package: rank 11 to rank 19: .* 50% of its rate/);
    },
  );

  onPage("the keyboard alone kills a link", { hash: brief("package-64"), inBoth: true }, async (user) => {
    const { keyboard } = user.page;
    const focused = () =>
      user.page.evaluate(() => document.activeElement.labels?.[0]?.textContent ?? document.activeElement.textContent);
    const tabTo = (name) => until(async () => (await keyboard.press("Tab"), (await focused()) === name), name);
    await tabTo("Skip to the answer");
    await keyboard.press("Enter");
    await tabTo("Link");
    assert.equal(await user.page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), "solid");
    for (const key of ["ArrowDown", "Tab", "Enter"]) await keyboard.press(key);
    await tabTo("Dead");
    await user.answered(() => keyboard.press("Enter"));
    const [command] = await user.commands();
    assert.match(command, /down=true/);
    assertShown(await user.figure("Time"), user.json(command)[0].time_us);
    assert.equal(await focused(), "Slow or kill it");
    await keyboard.press("Enter");
    assert.match(await user.text("dialog"), /It is dead/);
  });

  onPage("a phone shows the time of a pin without scrolling", { hash: brief("package-64") }, async (user) => {
    await pin(user);
    await user.page.setViewport({ width: 380, height: 900 });
    assert.ok(
      await user.page.$eval("[aria-label='Table of pinned results']", (it) => it.scrollWidth <= it.clientWidth),
    );
  });

  onPage(
    "each collective starts with an algorithm that has a form for it",
    { hash: brief("sip6", "explore/algorithm=lrab") },
    async (user) => {
      for (const collective of ["all_gather", "broadcast"]) {
        await user.choose("Collective", collective);
        assert.equal(await user.value("Algorithm"), "");
        assertShown(await user.figure("Time"), timeOf(user, `--system sip6 --collective ${collective}`));
      }
      const offered = await user.texts("[name=algorithm] option");
      assert.ok(offered.includes("tree") && !offered.includes("lrab"));
    },
  );

  onPage(
    "schedules are proved and timed, and each size has its winner",
    { hash: "explore/sizes=32KiB..64KiB" },
    async (user, server) => {
      const ring = server.shell("collsim verify --system v100x4 --algorithm ring --export ring.xml >&2; cat ring.xml");
      await user.give("A schedule", server.write("wrong.xml", ring.replace('type="rrc"', 'type="r"')));
      assert.match(await user.text("#answer"), /is wrong.*missing the contribution/s);
      await user.give("A schedule", server.write("ring.xml", ring));
      assert.match(await user.complaint(), /is for 4 ranks/);
      await user.choose("Start from", "v100x4");
      assertShown(await user.figure("Time"), timeOf(user, "--system v100x4 --schedule ring.xml"));
      await user.press("Remove it");
      await user.choose("Algorithm", "nccl,nccl-ring,nccl-tree");
      const best = user
        .json("collsim run --system v100x4 --size 64KiB --algorithm nccl,nccl-ring,nccl-tree")
        .find((it) => it.best);
      const cells = await user.texts("[aria-label='Table of winners'] tr:last-child td");
      assert.deepEqual(cells.slice(0, 2), ["65,536", `${best.algorithm} ${best.protocol}`]);
      assertShown(parseFloat(cells[2]), best.time_us);
      assert.equal((await user.page.$$(".figures figure")).length, 1);
    },
  );

  const incast = "explore/collective=gather&explore/algorithm=direct&explore/size=4MiB";
  onPage("packets show their queues", { hash: brief("dragonfly", incast) }, async (user) => {
    await user.choose("Fidelity", "packets");
    await user.choose("A full queue will", "pause");
    const [command] = await user.commands();
    assert.match(command, /packets.when_full=pause.*--fidelity packets/);
    const [{ time_us, explanation }] = user.json(command);
    assertShown(await user.figure("Time"), time_us);
    const [worst] = explanation.queues.ports;
    assertShown(
      parseFloat((await user.texts("[aria-label='Table of ports'] td"))[1].replace(",", "")),
      worst.deepest_queue_bytes / 1024,
    );
    assert.ok(await user.page.$("img[alt*=Queues]"));
  });

  onPage("a dispatch takes tokens and a model", { hash: brief("h100-cluster", "explore/ranks=16") }, async (user) => {
    await user.choose("Collective", "dispatch");
    await user.enter("Tokens a rank", "1k");
    await user.choose("Precision", "fp8");
    assert.match(await user.headline(), /dispatch of 1,024 tokens a rank/);
    const options = "--system h100-cluster --ranks 16 --workload deepseek-v3-4k --tokens 1024 --dtype fp8";
    assertShown(await user.figure("Time"), user.json(`collsim run ${options}`)[0].time_us);
  });
}
