// Someone at the page, with a keyboard and a mouse.

import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";

/** Only a failing test waits so long, however busy the machine is. */
export const PATIENCE_MS = 180_000;

export async function until(condition, what) {
  for (const end = Date.now() + PATIENCE_MS; !(await condition()); await setTimeout(25)) {
    assert.ok(Date.now() < end, `waited in vain for ${what}`);
  }
}

/** To the four digits that the page shows. */
export function assertShown(found, expected) {
  assert.ok(Math.abs(found / expected - 1) < 6e-4, `${found} is not ${expected}`);
}

export class User {
  /** `faults` collects the page's errors, its dialogs, and requests of other servers. */
  static async at(context, address, server, faults) {
    const page = await context.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    const isOwn = (url) => /^(data|blob):/.test(url) || new URL(url).origin === new URL(address).origin;
    page.on("request", (request) => isOwn(request.url()) || faults.push(request.url()));
    await page.goto(address);
    const anotherTab = (hash = "") => User.at(context, `${address.split("#")[0]}#${hash}`, server, faults);
    const user = Object.assign(new User(), { page, server, anotherTab });
    await user.idle();
    return user;
  }

  idle = () => this.page.waitForSelector("#answer[aria-busy=false]");

  /** Does `action`, and waits until the page has answered the address that it leads to. */
  async answered(action) {
    await this.page.evaluate(() => {
      window.hasMoved = new Promise((resolve) => addEventListener("hashchange", () => resolve(), { once: true }));
    });
    await action();
    await this.page.evaluate(() => window.hasMoved);
    await this.idle();
  }

  /** Of the elements that `selector` finds, the one at `at` among those with that text, or else with that beginning. */
  async find(selector, text, at = 0) {
    const found = await this.page.evaluateHandle(
      (selector, text, at) => {
        const alike = [...document.querySelectorAll(selector)].filter((it) => it.textContent.trim().startsWith(text));
        const same = alike.filter((it) => it.textContent.trim() === text);
        const element = (same.length > 0 ? same : alike).at(at);
        return element?.control ?? element;
      },
      selector,
      text,
      at,
    );
    return found.asElement() ?? assert.fail(`there is no ${selector} "${text}"`);
  }

  field = (label, at) => this.find("label", label, at);

  value = async (label, at) => (await this.field(label, at)).evaluate((it) => it.value);

  text = (selector) => this.page.$eval(selector, (it) => it.innerText);

  texts = (selector) => this.page.$$eval(selector, (all) => all.map((it) => it.textContent.trim()));

  headline = () => this.text("#answer h2");

  commands = async () => (await this.text("[aria-label=Command]")).split("\n");

  /** What the command `line` prints as JSON. */
  json = (line) => JSON.parse(this.server.shell(`${line} --format json`));

  async figure(label) {
    const text = await (await this.find("dt", label)).evaluate((it) => it.nextElementSibling.textContent);
    return parseFloat(text.replaceAll(",", ""));
  }

  /** Over what the field holds, without leaving it. */
  async type(label, text, at) {
    await (await this.field(label, at)).click();
    await this.page.keyboard.down("Control");
    await this.page.keyboard.press("a");
    await this.page.keyboard.up("Control");
    await (text ? this.page.keyboard.type(text) : this.page.keyboard.press("Backspace"));
  }

  async enter(label, text, at) {
    await this.type(label, text, at);
    await this.answered(() => this.page.keyboard.press("Tab"));
  }

  choose = (label, value, at) => this.answered(async () => (await this.field(label, at)).select(value));

  click = async (name, at) => (await this.find("button", name, at)).click();

  press = (name, at) => this.answered(() => this.click(name, at));

  give = (label, ...paths) => this.answered(async () => (await this.field(label)).uploadFile(...paths));

  /** From the desktop. Firefox's protocol cannot do that, so there the page gets an event with the files' texts. */
  drop = (...paths) => this.answered(() => (this.isFirefox ? this.#dropTexts(paths) : this.#dropFiles(paths)));

  async #dropFiles(files) {
    const session = await this.page.createCDPSession();
    for (const type of ["dragEnter", "dragOver", "drop"]) {
      await session.send("Input.dispatchDragEvent", {
        type,
        x: 700,
        y: 20,
        data: { items: [], files, dragOperationsMask: 1 },
      });
    }
  }

  #dropTexts(paths) {
    const files = paths.map((path) => [readFileSync(path, "utf8"), basename(path)]);
    return this.page.evaluate((files) => {
      const dataTransfer = new DataTransfer();
      files.forEach(([text, name]) => dataTransfer.items.add(new File([text], name)));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }, files);
  }

  /** Gives its text, and leaves it in the folder that commands run in. */
  async download(name) {
    const path = join(this.server.folder, "downloads", name);
    await this.click(`Download ${name}`);
    await until(() => existsSync(path) && readFileSync(path).length > 0, name);
    const text = readFileSync(path, "utf8");
    rmSync(path);
    this.server.write(name, text);
    return text;
  }

  /** The label of the field that is marked as wrong, and the message. */
  async complaint() {
    const marked = await this.page.$$eval("[aria-invalid=true]", (all) => all.map((it) => it.labels[0].textContent));
    return [...marked, ...(await this.texts("[role=alert]"))].join(": ");
  }

  /** With the mouse, at the middle of its line. */
  async clickLink(name) {
    const [x, y] = await (
      await this.find(".link", `${name}:`)
    ).evaluate((line) => {
      line.scrollIntoView({ block: "center" });
      const { x, y } = line.getPointAtLength(line.getTotalLength() / 2);
      const middle = new DOMPoint(x, y).matrixTransform(line.getScreenCTM());
      return [middle.x, middle.y];
    });
    await this.page.mouse.click(x, y);
    await this.page.waitForSelector("dialog[open]");
  }
}
