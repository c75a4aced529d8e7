// The tree of groups and datasets. A group's members are fetched when it is opened.
"use strict";

// A group with no more members than this opens its subgroups at once, down to this depth.
const FEW_MEMBERS = 2;
const OPEN_DEPTH = 6;

async function listMembers(list, key, onPick, depth = 0, first = 0) {
  const { members, left } = await ask("members", { key, first });
  const rows = members.map((member) => memberRow(member, onPick, depth));
  list.append(...rows.map((row) => row.item));
  if (left) {
    const more = element("li", {}, element("button", { className: "faint" }, `${left} more…`));
    more.onclick = () => {
      more.remove();
      listMembers(list, key, onPick, depth, first + members.length).catch(showError);
    };
    list.append(more);
  } else if (!first && members.length <= FEW_MEMBERS && depth < OPEN_DEPTH) {
    for (const row of rows) await row.toggle();
  }
}

function memberRow(member, onPick, depth) {
  const button = element("button", {}, member.name);
  if (member.about) button.append(element("span", { className: "faint" }, member.about));
  const list = element("ul", { hidden: true });
  let fetched = false;
  if (member.group) button.ariaExpanded = "false";

  async function toggle() {
    if (!member.group) return;
    list.hidden = !list.hidden;
    button.ariaExpanded = String(!list.hidden);
    if (fetched) return;
    fetched = true;
    await listMembers(list, member.key, onPick, depth + 1).catch(showError);
  }

  button.onclick = () => {
    // The first click on an open group shows its attributes, and leaves it open.
    if (list.hidden || button.ariaCurrent) toggle();
    document.querySelector("nav [aria-current]")?.removeAttribute("aria-current");
    button.ariaCurrent = "true";
    onPick(member.key);
  };
  return { item: element("li", {}, button, list), toggle };
}
