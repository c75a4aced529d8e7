// The page's state in the fragment of its address, so that a reload or a bookmark keeps the view.
"use strict";

const CONTROLS = ["indices", "marks", "blocks", "log", "follow", "cmap", "vmin", "vmax", "theta"];
const isBox = (id) => $(id).type === "checkbox";
const valueOf = (id) => (isBox(id) ? $(id).checked : $(id).value);

function saveAddress({ key, step, block, tab, down, across, index, zoom }) {
  const spans = index.map((_, axis) => zoom[axis]?.join(":") ?? "");
  const saved = { key, step, block, tab, down, across, index, zoom: spans.some(Boolean) ? spans : "" };
  for (const id of CONTROLS) saved[id] = valueOf(id);
  const given = Object.entries(saved).filter(([, value]) => String(value ?? "") !== "");
  history.replaceState(null, "", `#${new URLSearchParams(given)}`);
}

// Sets the controls, and returns the rest. Anyone may have typed it, so nothing in it is trusted.
function loadAddress() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS.filter((id) => saved.has(id))) {
    if (isBox(id)) $(id).checked = saved.get(id) === "true";
    else $(id).value = saved.get(id);
  }
  const whole = (text) => (/^\d+$/.test(text ?? "") ? Number(text) : undefined);
  const list = (name) => saved.get(name)?.split(",") ?? [];
  const span = (text) => (/^\d+:\d+$/.test(text) ? text.split(":").map(Number) : undefined);
  return {
    key: saved.get("key") ?? "/",
    tab: saved.get("tab"),
    ...Object.fromEntries(["step", "block", "down", "across"].map((id) => [id, whole(saved.get(id))])),
    index: list("index").map(whole),
    zoom: list("zoom").map(span),
    blocks: saved.has("blocks"),
  };
}
