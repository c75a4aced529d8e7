// The tree of groups and datasets. A group's members are fetched when it is opened.
"use strict";

// A group with no more members than this opens its subgroups at once, down to this depth.
const FEW_MEMBERS = 2;
const OPEN_DEPTH = 6;

class Tree {
  #onPick;
  #root;
  #step;
  #current;

  constructor(onPick) {
    this.#onPick = onPick;
    this.#root = this.#row({ key: "/", name: "/", group: true }, 0);
    $("tree").append(this.#root.item);
  }

  // Opens the groups above an item, and marks it.
  async reveal(key) {
    let row = this.#root;
    await this.#open(row);
    while (row && row.key !== key) {
      await this.#open(row);
      row = [...row.rows.values()].find((each) => `${key}/`.startsWith(`${each.key}/`));
    }
    if (row && row !== this.#root) this.#mark(row);
  }

  // Shows the shapes of this step, and any members that have come since.
  async update(step, isStale) {
    if (step === this.#step && !isStale) return;
    this.#step = step;
    const visit = async (row) => {
      for (const first of row.pages) await this.#fetch(row, first);
      await Promise.all([...row.rows.values()].map(visit));
    };
    await visit(this.#root);
  }

  async #fetch(parent, first) {
    const { members, left } = await ask("members", { key: parent.key, first, step: this.#step });
    let before = null;
    for (const member of members) {
      if (!parent.rows.has(member.key)) {
        const row = this.#row(member, parent.depth + 1);
        parent.rows.set(member.key, row);
        if (before) before.after(row.item);
        else parent.list[first ? "append" : "prepend"](row.item);
      }
      const row = parent.rows.get(member.key);
      row.about.textContent = member.about;
      before = row.item;
    }
    return { next: first + members.length, left };
  }

  async #addPage(parent, first) {
    parent.pages.push(first);
    const { next, left } = await this.#fetch(parent, first);
    if (left) {
      const more = element("li", {}, element("button", { className: "faint" }, `${left} more…`));
      more.onclick = () => {
        more.remove();
        this.#addPage(parent, next).catch(showError);
      };
      parent.list.append(more);
    } else if (parent.rows.size <= FEW_MEMBERS && parent.depth < OPEN_DEPTH) {
      for (const row of parent.rows.values()) await this.#open(row);
    }
  }

  async #open(row, isOpen = true) {
    if (!row.group) return;
    row.list.hidden = !isOpen;
    row.button.ariaExpanded = String(isOpen);
    if (!row.pages.length) await this.#addPage(row, 0).catch(showError);
  }

  #mark(row) {
    this.#current?.button.removeAttribute("aria-current");
    this.#current = row;
    row.button.ariaCurrent = "true";
  }

  #row({ key, name, group }, depth) {
    const about = element("span", { className: "faint" });
    const button = element("button", {}, name, about);
    const list = element("ul", { hidden: true });
    const item = element("li", {}, button, list);
    const row = { key, group, depth, about, button, list, item, rows: new Map(), pages: [] };
    if (group) button.ariaExpanded = "false";
    button.onclick = () => {
      // The first click on an open group shows its attributes, and leaves it open.
      if (list.hidden || row === this.#current) this.#open(row, list.hidden);
      this.#mark(row);
      this.#onPick(key);
    };
    return row;
  }
}
