// What the other scripts share. Text from the file enters the page only through `element`
// and `textContent`, never as markup.
"use strict";

const token = new URLSearchParams(location.search).get("token");
const $ = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function ask(question, query = {}) {
  const given = Object.entries({ ...query, token }).filter(([, value]) => value !== undefined);
  const response = await fetch(`api/${question}?${new URLSearchParams(given)}`).catch(() => {
    throw new Error("The server does not answer. Is 'hyperslab view' still running?");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Runs `work` one call at a time. Of the calls made meanwhile, as by a slider, only the last counts.
function latestOnly(work) {
  let running = false;
  let waiting = null;
  return async (...values) => {
    waiting = values;
    if (running) return;
    running = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await work(...next);
      }
    } finally {
      running = false;
    }
  };
}

function showError(error) {
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
}
