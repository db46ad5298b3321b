import assert from "node:assert/strict";

import { assertShown } from "../user.js";

const hash = "view=training&training/ranks=2";

const CONFIG = JSON.stringify({
  model_type: "llama",
  max_position_embeddings: 4096,
  hidden_size: 2048,
  intermediate_size: 8192,
  num_hidden_layers: 8,
  num_attention_heads: 16,
  vocab_size: 32000,
});

export function trainingTests(onPage) {
  onPage("training ranks the layouts of a config.json as the command does", { hash }, async (user, server) => {
    await user.give("Or a config.json", server.write("config.json", CONFIG));
    await user.enter("Tokens a sequence", "2k");
    await user.enter("Memory of each", "80");
    const [command] = await user.commands();
    assert.match(command, /training.memory=80 GiB.*--workload config.json.*--sequence 2048/);
    const ranking = user.json(command);
    assert.ok((await user.headline()).includes(`on 2 GPUs, in the layout ${ranking[0].parallel}`));
    assertShown(await user.figure("Step"), ranking[0].step_us / 1e6);
    const other = ranking.find(({ parallel }) => !parallel.includes("pp1")) ?? ranking.at(-1);
    await user.press(other.parallel);
    assertShown(await user.figure("Step"), other.step_us / 1e6);
    assertShown(await user.figure("Peak memory"), other.peak_memory_mib / 1024);
    assert.equal((await user.page.$$("figure img")).length, 1);
  });

  onPage(
    "a bundled model has its own sequence and batch after a dropped config.json",
    { hash, inBoth: true },
    async (user, server) => {
      await user.drop(server.write("config.json", CONFIG));
      assert.deepEqual([await user.value("Bundled"), await user.value("Tokens a sequence")], ["config.json", "4096"]);
      await user.enter("Sequences a step", "16");
      assert.match(await user.text("#lead"), /taken to be 16 sequences of 4,096 tokens/);
      await user.choose("Bundled", "qwen25-0.5b-32k");
      assert.doesNotMatch(await user.text("#lead"), /taken to be/);
      const [best] = user.json("collsim train --system h100-cluster --ranks 2 --workload qwen25-0.5b-32k");
      assertShown(await user.figure("Step"), best.step_us / 1e6);
    },
  );

  onPage("that nothing fits is the headline", { hash }, async (user) => {
    await user.enter("To look inside", "dp3");
    assert.match(await user.complaint(), /^To look inside: .*needs 3 ranks[^-]*$/s);
    await user.choose("Bundled", "llama3-70b-8k");
    assert.equal(await user.headline(), "✗ No layout of llama3-70b-8k fits in the memory of 2 GPUs.");
    assert.doesNotMatch(await user.text("[aria-label=Notes]"), /--set|--summary/);
  });
}
