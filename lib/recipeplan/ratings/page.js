"use strict";
const byId = (id) => document.getElementById(id);
const study = JSON.parse(byId("study").textContent);
const scale = ["1", "2", "3", "4", "5"].map((score) => ({ value: score, key: score, text: score }));
const QUESTIONS = study.mode === "pairs"
  ? {
      fluency_a: { legend: "Fluency of A", short: "A", choices: scale },
      fluency_b: { legend: "Fluency of B", short: "B", choices: scale },
      quality: {
        legend: "Which recipe makes this dish?",
        short: "Quality",
        choices: [["A", "a"], ["B", "b"], ["both", "o"], ["neither", "n"]]
          .map(([value, key]) => ({ value, key, text: value })),
      },
    }
  : {
      stage: {
        legend: "Stage",
        short: "Stage",
        choices: study.stages.map(({ name, definition }, index) => (
          { value: name, key: String(index + 1), text: `${index + 1}. ${name}: ${definition}` })),
      },
    };
const NAMES = Object.keys(QUESTIONS);
const DOUBLE_TAP_MS = 500;
const NUMBERED = NAMES.filter((name) => name !== "quality");

const blank = () => ({ rater: "", at: 0, answers: study.items.map(() => ({})) });
let state = stored() ?? blank();
let movedAt = -Infinity; // when the page may last have moved
let press = "tap"; // what began the latest click: "key", "tap", or a double tap's "echo"
let current; // the question that a number key answers

function stored() {
  try {
    return JSON.parse(localStorage.getItem(study.study));
  } catch {
    return null;
  }
}

function save() {
  try {
    localStorage.setItem(study.study, JSON.stringify(state));
  } catch {
    byId("warning").textContent = "This browser cannot save answers. Download them before you leave.";
  }
  refresh();
}

// Strings become text nodes, so no recipe can be markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function question(name) {
  const { legend, choices } = QUESTIONS[name];
  const labels = choices.map(({ value, text }) => element("label", {},
    element("input", { type: "radio", name, value, onclick: () => answer(name, value) }), " ", text));
  return element("fieldset", { id: name },
    element("legend", {}, legend), element("div", { className: "choices" }, ...labels));
}

function side(item, letter) {
  const steps = item[letter].length ? item[letter] : ["(No instructions.)"];
  return element("section", {},
    element("h3", {}, `Recipe ${letter.toUpperCase()}`),
    element("ol", {}, ...steps.map((step) => element("li", {}, step))),
    question(`fluency_${letter}`));
}

function render() {
  const item = study.items[state.at];
  byId("item").replaceChildren(...(study.mode === "pairs"
    ? [
        element("h2", {}, item.title),
        element("p", {}, item.ingredients.join("; ")),
        element("div", { className: "sides" }, side(item, "a"), side(item, "b")),
        question("quality"),
      ]
    : [element("h2", {}, item.text), question("stage")]));
  current = firstOpen() ?? NUMBERED[0];
  byId("rater").value = state.rater;
  refresh();
}

const isAnswered = (answers) => NAMES.every((name) => answers[name]);
const firstOpen = () => NUMBERED.find((name) => !state.answers[state.at][name]);

function refresh() {
  const total = study.items.length, done = state.answers.filter(isAnswered).length;
  byId("progress").textContent = `Item ${state.at + 1} of ${total}. ${done} answered.`;
  for (const radio of byId("item").querySelectorAll("input")) {
    radio.checked = state.answers[state.at][radio.name] === radio.value;
  }
  for (const name of NAMES) byId(name).classList.toggle("current", name === current);
  // The questions may be off screen, so the foot of the window shows what each key did.
  byId("given").replaceChildren(...NAMES.map((name) => element("span",
    { className: name === current ? "current" : "" },
    `${QUESTIONS[name].short}: ${state.answers[state.at][name] ?? "–"}`)),
    done === total ? "Thank you. Please download your answers, below the questions." : "");
  // Under a second name, the same answers would count as a second rater.
  byId("signed").hidden = !state.signed;
}

function answer(name, value) {
  state.answers[state.at][name] = value;
  if (NUMBERED.includes(name)) current = firstOpen() ?? NUMBERED.at(-1);
  save();
  if (press !== "key") focusItem();
}

// After a tap, an arrow key is meant to scroll and Enter to go on, not to work what was tapped.
const focusItem = () => byId("item").focus({ preventScroll: true });
const firstGap = () => state.answers.findIndex((answers) => !isAnswered(answers));

function next() {
  const isLast = state.at === study.items.length - 1;
  go(isLast && firstGap() >= 0 ? firstGap() : state.at + 1);
}

function go(position) {
  state.at = Math.min(Math.max(position, 0), study.items.length - 1);
  render();
  save();
  focusItem();
  byId("progress").scrollIntoView();
  movedAt = performance.now();
}

function csvCell(text) {
  return `"${(/^\s*[=+\-@]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

function download() {
  const rater = state.rater.trim();
  byId("warning").textContent = rater ? "" : "Please enter your name first.";
  if (!rater) return byId("rater").focus();
  focusItem();
  state.signed = state.answers.some((answers) => Object.keys(answers).length);
  save();
  const rows = state.answers.map((answers, index) => (
    [study.study, rater, `item-${index + 1}`, ...NAMES.map((name) => answers[name] ?? "")]));
  const lines = [["study", "rater", "item", ...NAMES], ...rows].map((row) => row.map(csvCell).join(","));
  const href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
  element("a", { href, download: `${study.study}-${rater.replace(/[^\p{L}\d]+/gu, "-")}.csv` }).click();
}

document.onkeydown = (event) => {
  press = "key";
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (event.repeat && key === "enter") {
    event.preventDefault();
  } else if (event.target === byId("rater")) {
    if (key === "enter" && state.rater.trim()) go(state.at);
  } else if (key === "enter") {
    if (!event.target.matches("button, summary")) next();
  } else if (key === "p") {
    go(state.at - 1);
  } else if (key === "backspace") {
    current = NUMBERED[0];
    refresh();
  } else if (!event.repeat) {
    for (const name of [current, ...NAMES]) {
      const choice = QUESTIONS[name].choices.find((one) => one.key === key);
      if (!choice) continue;
      focusItem();
      return answer(name, choice.value);
    }
  }
};
byId("rater").oninput = (event) => {
  state.rater = event.target.value;
  byId("warning").textContent = "";
  save();
};
byId("previous").onclick = () => go(state.at - 1);
byId("next").onclick = next;
byId("unanswered").onclick = () => go(firstGap());
byId("download").onclick = download;
byId("reset").onclick = () => {
  if (!confirm("Remove the answers saved in this browser? Download them first.")) return focusItem();
  state = blank();
  go(0);
  byId("rater").focus();
};
// Any control but an answer may move the page, so the taps that follow at once are aimed at what
// is no longer there. They neither click nor take the focus.
document.onclick = (event) => {
  if (event.target.closest("button, summary, #rater")) movedAt = performance.now();
};
document.onmousedown = (event) => {
  const isEcho = event.timeStamp - movedAt < DOUBLE_TAP_MS && event.target !== byId("rater");
  press = isEcho ? "echo" : "tap";
  if (isEcho) event.preventDefault();
  if (isEcho && !event.target.closest("footer")) movedAt = event.timeStamp; // a third may follow
};
document.addEventListener("click", (event) => {
  if (press !== "echo") return;
  press = "tap";
  event.preventDefault();
  event.stopPropagation();
}, true);
// Without this, a second tab would write its older answers over the first's. Each keeps its item.
window.onstorage = () => {
  state = { ...(stored() ?? state), at: state.at };
  render();
};

for (const part of document.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== study.mode;
byId("fallback").textContent = study.fallback ?? "";
byId("credit").textContent = study.credit;
byId("guidelines").open = !state.answers.some(isAnswered);
render();
