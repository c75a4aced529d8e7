// The page's state, and everything that is drawn from it.
"use strict";

const state = {
  key: "/",
  step: undefined, // undefined: the first that holds the item
  block: 0, // of a local array
  tab: null, // null: the first that the item has
  file: null, // the server's description
  isStale: false, // the file has grown since `item` came
  saved: null, // from the address, for the first item
  item: null, // the server's description, and in `source` what it describes
  source: null,
  down: null, // the axes that are drawn
  across: null,
  index: [], // the place on each axis that is not
  corner: [], // the table's first cell
  zoom: [], // [start, stop] for the axes that are zoomed
};
const STATUS = {
  plane: "Drag to zoom. Point at a cell for its stored value.",
  line: "Drag to zoom. Point at a cell for its stored value.",
  trace: "Click a cell in the slice to trace it, or move the sliders.",
  table: "Hatched cells were never written. Blue, underlined cells were written more than once.",
  coverage: "From metadata alone. 'hyperslab check --deep' also reads the data.",
};
const WRITTEN = ["never written", "", "written more than once"];

const source = () => ({ key: state.key, step: state.step, block: state.block });
const rank = () => state.item.shape?.length ?? 0;

function tabs() {
  const { dataset, shape, block, modes, particles, numeric, steps } = state.item;
  if (!dataset) return particles ? ["histogram"] : [];
  if (!shape || shape.includes(0)) return [];
  if (block !== undefined) return ["table"];
  return [
    modes && "modes",
    particles && "histogram",
    ...["line", "plane"].slice(0, rank()).reverse(),
    "table",
    numeric && steps.length > 1 && "trace",
    "coverage",
  ].filter(Boolean);
}

// The chosen tab is remembered while an item lacks it.
const tab = () => (tabs().includes(state.tab) ? state.tab : tabs()[0]);

const axisName = (axis) => `axis ${axis}` + (state.item.labels ? ` (${state.item.labels[axis]})` : "");

function drawnAxes() {
  if (tab() === "trace") return [];
  const axes = tab() === "line" ? [state.across] : [state.down, state.across];
  return axes.filter((axis) => axis !== null);
}

function selection(span) {
  return state.index.map((at, axis) => (drawnAxes().includes(axis) ? span(axis) : at)).join(",");
}

function pick(key) {
  state.key = key;
  update();
}

async function fetchItem() {
  const wanted = source();
  const isNew = state.source?.key !== wanted.key;
  if (JSON.stringify(wanted) === JSON.stringify(state.source) && !state.isStale) return;
  const { saved, item: before } = state;
  let item;
  state.saved = null;
  if (isNew) {
    state.item = state.source = null;
    item = await ask("item", { key: wanted.key });
    if (!item.steps.includes(state.step)) state.step = undefined;
    // A union of steps would take each array of a species from another.
    if (item.particles && item.steps.length > 1) state.step ??= item.steps[0];
    Object.assign(wanted, { step: state.step, block: (state.block = saved?.block ?? 0) });
    // Outlines spoil a physical picture, so the box follows the kind of the item.
    if (!saved?.blocks && Boolean(item.labels) !== Boolean(before?.labels)) setUsualBlocks(item);
  }
  if (!isNew || wanted.step !== undefined || wanted.block) item = await ask("item", wanted);

  const shape = item.shape ?? [];
  if (isNew || shape.length !== state.index.length) {
    const start = item.start ?? shape.map((_, axis) => (axis < shape.length - 2 ? 0 : null));
    const drawn = [...start.keys()].filter((axis) => start[axis] === null);
    state.across = drawn.pop() ?? null;
    state.down = drawn.pop() ?? [...shape.keys()].findLast((axis) => axis !== state.across) ?? null;
    if (item.turned) [state.down, state.across] = [state.across, state.down];
    state.index = shape.map((extent, axis) => start[axis] ?? Math.floor(extent / 2));
    state.corner = shape.map(() => 0);
    state.zoom = [];
  }
  if (saved?.index.length === shape.length && !saved.index.includes(undefined)) {
    Object.assign(state, { index: saved.index, zoom: saved.zoom });
    if (saved.down < shape.length && saved.across < shape.length && saved.down !== saved.across) {
      Object.assign(state, { down: saved.down, across: saved.across });
    }
  }
  const clamp = (at, axis) => Math.max(0, Math.min(at, shape[axis] - 1));
  state.index = state.index.map(clamp);
  state.corner = state.corner.map(clamp);
  state.zoom = state.zoom.map((span, axis) => (span?.[1] <= shape[axis] ? span : undefined));
  Object.assign(state, { item, source: wanted });
}

function setUsualBlocks(item) {
  $("blocks").checked = !item.labels || $("indices").checked;
}

async function showFile(refresh) {
  const { about, warnings } = (state.file = await ask("file", { refresh }));
  $("file-about").textContent = about;
  Object.assign($("file-warnings"), { textContent: warnings.join(" "), hidden: !warnings.length });
}

function showClock() {
  const { steps, when } = state.item;
  $("play").hidden = steps.length < 2;
  $("follow-label").hidden = !state.file.grows && !$("follow").checked;
  $("clock").hidden = $("play").hidden && $("follow-label").hidden;
  $("when").textContent = when ? ` · ${when}` : "";
}

function showItem() {
  const { name, about, verdict, faulty, attributes } = state.item;
  $("name").textContent = name;
  $("about").textContent = about;
  Object.assign($("verdict"), { textContent: verdict ?? "", hidden: !verdict });
  $("verdict").classList.toggle("faulty", Boolean(faulty));
  const rows = attributes.map(([key, value]) =>
    element("tr", {}, element("th", {}, key), element("td", {}, value)),
  );
  const none = element("tr", {}, element("td", { className: "faint" }, "none"));
  $("attributes").replaceChildren(...(rows.length ? rows : [none]));
}

// `numbers` are the values that it runs over, if they are not 0 to count - 1.
function slider({ name, count, numbers, value, set }) {
  const last = numbers?.at(-1) ?? count - 1;
  const range = element("input", { type: "range", max: count - 1, ariaLabel: name });
  const number = element("input", { type: "number", min: 0, max: last, ariaLabel: "Exact value" });
  const placeOf = (wanted) => numbers?.findIndex((each) => each >= Math.min(wanted, last)) ?? wanted;
  const move = () => {
    set((number.value = numbers?.[range.value] ?? Number(range.value)));
    update();
  };
  range.value = placeOf(value);
  number.value = value;
  range.oninput = move;
  number.onchange = () => {
    range.value = placeOf(Number(number.value));
    move();
  };
  const limit = element("span", { className: "faint" }, `last: ${last}`);
  const show = (now) => {
    if (![range, number].includes(document.activeElement) || isPlaying()) {
      [range.value, number.value] = [placeOf(now), now];
    }
  };
  return Object.assign(element("label", {}, element("span", {}, name), range, number, limit), { show });
}

function showSliders() {
  const { steps, shape, block, blocks } = state.item;
  const wanted = [];
  const set = (holder, key) => (value) => (holder()[key] = value);
  const value = state.step ?? steps[0];
  wanted.push({ name: "step", count: steps.length, numbers: steps, value, set: set(() => state, "step") });
  if (block !== undefined) {
    wanted.push({ name: "block", count: blocks, value: block, set: set(() => state, "block") });
  }
  const hasPlaces = ["plane", "line", "table", "trace"].includes(tab());
  for (const [axis, count] of (hasPlaces ? shape : []).entries()) {
    const isDrawn = drawnAxes().includes(axis);
    if (isDrawn && tab() !== "table") continue;
    const [name, places] = isDrawn ? [`${axisName(axis)} from`, "corner"] : [axisName(axis), "index"];
    wanted.push({ name, count, value: state[places][axis], set: set(() => state[places], axis) });
  }
  // A slider that is being dragged must stay in the page.
  const old = [...$("sliders").children];
  const rows = wanted
    .filter(({ count }) => count > 1)
    .map((each) => {
      const identity = JSON.stringify([state.source.key, tab(), each.name, each.count]);
      const kept = old.find((row) => row.identity === identity);
      kept?.show(each.value);
      return kept ?? Object.assign(slider(each), { identity });
    });
  old.filter((row) => !rows.includes(row)).forEach((row) => row.remove());
  rows.forEach((row, i) => row.isConnected || $("sliders").insertBefore(row, $("sliders").children[i]));
}

function showToolbar() {
  $("toolbar").hidden = !tab();
  for (const button of $("tabs").children) {
    button.hidden = !tabs().includes(button.dataset.tab);
    button.ariaSelected = String(button.dataset.tab === tab());
  }
  for (const label of document.querySelectorAll("[data-for]")) {
    label.hidden = !label.dataset.for.split(" ").includes(tab());
  }
  for (const side of ["down", "across"]) {
    $(side).parentElement.hidden ||= rank() < 2;
    $(side).replaceChildren(...state.index.map((_, axis) => new Option(axisName(axis), axis)));
    $(side).value = state[side];
  }
  $("indices").parentElement.hidden ||= !state.item.labels;
  $("whole").hidden = !["plane", "line"].includes(tab()) || !state.zoom.some(Boolean);
  $("status").textContent = STATUS[tab()] ?? "";
}

async function showPicture() {
  const answer = await ask("picture", {
    ...state.source,
    select: selection((axis) => state.zoom[axis]?.join(":") ?? ":"),
    kind: tab(),
    transpose: tab() === "plane" && state.down > state.across,
    physical: !valueOf("indices"),
    ...Object.fromEntries(CONTROLS.map((id) => [id, valueOf(id)])),
    width: $("stage").clientWidth,
    height: $("stage").clientHeight - 2,
    sharpness: devicePixelRatio,
  });
  await picture.show(answer);
}

async function showTable() {
  const select = selection((axis) => `${state.corner[axis]}:`);
  let { rows, columns, cells, written } = await ask("table", { ...state.source, select });
  if (columns && state.down > state.across) {
    const flip = (grid) => grid[0].map((_, column) => grid.map((row) => row[column]));
    [rows, columns, cells, written] = [columns, rows, flip(cells), flip(written)];
  }
  const heading = (text) => element("th", {}, String(text));
  const body = cells.map((row, r) => {
    const cell = (text, c) => element("td", { className: ["gap", "", "overlap"][written[r][c]] }, text);
    return element("tr", {}, ...(rows ? [heading(rows[r])] : []), ...row.map(cell));
  });
  const head = columns ? [element("tr", {}, ...["", ...columns].map(heading))] : [];
  $("cells").replaceChildren(element("thead", {}, ...head), element("tbody", {}, ...body));
}

function showCoverage() {
  const { report, gaps } = state.item;
  $("report").textContent = report;
  const buttons = gaps.map((gap) => element("button", { onclick: () => goTo(gap) }, gap.text));
  $("gaps").replaceChildren(...(gaps.length && rank() ? ["Show a gap: ", ...buttons] : []));
}

function goTo({ start, stop }) {
  state.index = [...start];
  state.corner = start.map((at) => Math.max(0, at - 2));
  state.zoom = start.map((at, axis) => {
    const margin = Math.max(8, stop[axis] - at);
    return [Math.max(0, at - margin), Math.min(state.item.shape[axis], stop[axis] + margin)];
  });
  state.tab = "plane";
  update();
}

function showHint() {
  const { dataset } = state.item;
  $("hint").textContent = dataset ? "This dataset has no cells." : "Pick a dataset on the left.";
}

const PANES = {
  ...Object.fromEntries(
    ["plane", "line", "modes", "histogram", "trace"].map((name) => [name, ["frame", showPicture]]),
  ),
  table: ["cells", showTable],
  coverage: ["coverage", showCoverage],
};

const update = latestOnly(async () => {
  const main = document.querySelector("main");
  main.ariaBusy = "true";
  let shown = null;
  try {
    await fetchItem();
    await tree.update(state.step, state.isStale);
    state.isStale = false;
    saveAddress(state);
    showItem();
    showClock();
    showSliders();
    showToolbar();
    showError(null);
    const [pane, show] = PANES[tab()] ?? ["hint", showHint];
    await show();
    shown = pane;
  } catch (error) {
    showError(error);
  }
  for (const pane of $("stage").children) pane.hidden = pane.id !== shown;
  for (const part of [main.querySelector("header"), $("sliders"), $("attributes")]) {
    part.hidden = !state.item;
  }
  $("toolbar").hidden ||= !state.item;
  main.ariaBusy = "false";
});

const showCell = latestOnly(async (place) => {
  if (!state.item) return;
  let text = STATUS[tab()] ?? "";
  if (place) {
    const select = selection((axis) => place[axis === state.across ? 0 : 1]);
    const cell = await ask("table", { ...state.source, select }).catch(() => null);
    if (!cell) return;
    const written = cell.written[0][0];
    const words = [written ? cell.cells[0][0] : "", WRITTEN[written]].filter(Boolean);
    text = `[${select.replaceAll(",", ", ")}]: ${words.join(", ")}`;
  }
  $("status").textContent = text;
});

const picture = new Picture({
  onHover: showCell,
  onPick(across, down) {
    state.index[state.across] = across;
    if (tab() === "plane") state.index[state.down] = down;
    saveAddress(state);
  },
  onZoom(across, down) {
    state.zoom[state.across] = across;
    if (tab() === "plane") state.zoom[state.down] = down;
    update();
  },
});

const tree = new Tree(pick);

function listen() {
  listenToClock();
  for (const button of $("tabs").children) {
    button.onclick = () => {
      state.tab = button.dataset.tab;
      update();
    };
  }
  for (const [side, other] of [["down", "across"], ["across", "down"]]) {
    $(side).onchange = () => {
      const axis = Number($(side).value);
      if (state[other] === axis) state[other] = state[side];
      state[side] = axis;
      update();
    };
  }
  for (const id of CONTROLS) $(id).onchange ??= update;
  $("indices").onchange = () => {
    setUsualBlocks(state.item);
    update();
  };
  onhashchange = () => location.reload();
  $("whole").onclick = () => {
    state.zoom = [];
    update();
  };
  onresize = update;
}

async function start() {
  listen();
  state.saved = loadAddress();
  const { key, step, tab } = state.saved;
  Object.assign(state, { key, step, tab });
  await showFile(false);
  await Promise.all([tree.reveal(key), update()]);
  follow();
}

start().catch(showError);
