// A week's cases: the answers stream in, and this tab alone holds them.

import { AnswerPane, fromTemplate, onButtons, percent, save, say, STATUS_WORDS } from "./answer.js";
import { Files } from "./files.js";
import { filledFields, post, Refusal, refusalFor, settings } from "./server.js";

const MOST_OPEN_NOTES = 3;

const view = document.getElementById("week-view");
const form = view.querySelector("form");
const files = new Files(view);
const pane = new AnswerPane(view.querySelector(".answer"));
const [tally, search, status] = ["tally", "search", "status"].map((id) => document.getElementById(id));
const [unlisted, keyOffer] = ["unlisted", "key"].map((id) => document.getElementById(id));
const progress = view.querySelector("progress");
const button = (name) => view.querySelector(`[data-do=${name}]`);

let cases = []; // each has its `page` and its `name`, a lab report's `alias`, its `row`, and `cells` to sort by
let archive = null; // the zip file of them all, which comes last
let isDownloaded = false;
let opened = null;
let order = { key: "sample", direction: 1 };
let asking = new AbortController();

function forget() {
  asking.abort();
  [cases, archive, isDownloaded, opened] = [[], null, false, null];
  search.value = status.value = "";
  fillTable();
  pane.show("empty");
  document.getElementById("file-counts").textContent = files.summary;
  button("tidy").hidden = !view.querySelector(".files .unknown");
  form.querySelector("[type=submit]").disabled = files.isEmpty || files.isWaiting;
}

async function run() {
  forget();
  const { signal } = (asking = new AbortController());
  pane.show("table");
  pane.showNotes([]);
  showUnlisted([]);
  pane.element.focus();
  showProgress("Reading the files…");
  try {
    const response = await post("/page/batch", [...filledFields(form), ...files.pairs()], signal);
    let total;
    for await (const events of eventsOf(response)) {
      signal.throwIfAborted();
      for (const event of events) {
        if (event.detail) throw new Refusal(event.detail);
        if (event.notes) showNotes(event.notes);
        if (event.unlisted) showUnlisted(event.unlisted);
        if (event.record) cases.push(caseOf(event));
        total ??= event.total;
        archive ??= event.archive;
      }
      fillTable();
      showProgress(`${cases.length} of ${total} answered…`, total);
    }
    if (!archive) throw new Error("The stream ended early.");
    showProgress(counted());
  } catch (error) {
    if (signal.aborted) return;
    const message = files.withNames(refusalFor(error).message);
    forget();
    pane.showProblem(message);
    say(message);
  }
}

/** Many notes are folded, since they would push the table off the screen. */
function showNotes(notes) {
  pane.showNotes(notes.map((note) => files.withNames(note)));
  const folder = Object.assign(view.querySelector(".on-input"), { open: notes.length <= MOST_OPEN_NOTES });
  folder.firstElementChild.textContent = `${notes.length} note${notes.length > 1 ? "s" : ""} on how the files were read`;
}

/** A lab report that was left out is never folded away, since its patient's row is refused for want of it. */
function showUnlisted(aliases) {
  const names = files.withNames(aliases.join(", "));
  unlisted.textContent = `Not used: ${names}. Put one id from the sheet at the start of each file's name, followed by “_”.`;
  unlisted.hidden = !aliases.length;
}

/** For a spreadsheet. A cell that it would run as a formula gets a leading apostrophe. */
function saveTable(name, rows) {
  const quoted = (cell) => `"${cell.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  save(name, `\ufeff${rows.map((row) => `${row.map(quoted).join(",")}\r\n`).join("")}`, "text/csv");
}

function counted() {
  const count = (wanted) => cases.filter(({ cells }) => cells.status === wanted).length;
  const samples = `${cases.length} sample${cases.length > 1 ? "s" : ""}`;
  const refused = count("refused") ? `, ${count("refused")} refused` : "";
  return `${samples}: ${count("called")} called, ${count("unsure")} without a call${refused}`;
}

/** The lines of JSON in a response, in lists of those that arrived together. */
async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    if (lines.length) yield lines.map((line) => JSON.parse(line));
  }
}

function showProgress(words, total) {
  tally.textContent = words;
  if (total) Object.assign(progress, { max: total, value: cases.length });
  else progress.removeAttribute("value");
  progress.hidden = button("stop").hidden = Boolean(archive);
  button("download").hidden = !archive;
  keyOffer.hidden = !archive || !cases.some(({ alias }) => alias);
  view.querySelector(".filters").hidden = view.querySelector(".cases").hidden = !cases.length;
  say(words);
}

/** The reasons for a refusal, apart from the mere notes. */
function flagsOf({ flags }) {
  const texts = (wanted) => flags.filter(({ effect }) => effect === wanted).map(({ text }) => text).join("; ");
  return [texts("refuse"), texts("note")].filter(Boolean).join(". Note: ");
}

function caseOf({ record, page, name }) {
  const leading = record.leading?.[0];
  const file = files.nameOf(record.sample) ?? "";
  const cells = {
    sample: file || record.sample,
    status: record.status,
    type: leading ? settings.fullNames[leading.type] : "",
    probability: leading?.probability ?? -1,
    flags: flagsOf(record),
  };
  const row = Object.assign(fromTemplate("case"), { className: record.status });
  const texts = {
    ".sample button": cells.sample,
    ".sample small": file && record.sample,
    ".badge": STATUS_WORDS[record.status],
    ".type": cells.type,
    ".probability": leading ? percent(leading.probability) : "",
    ".flags": cells.flags,
  };
  for (const [selector, text] of Object.entries(texts)) row.querySelector(selector).textContent = text;
  const one = { page, name, alias: file && record.sample, row, cells, words: Object.values(texts).join(" ").toLowerCase() };
  row.querySelector("button").addEventListener("click", () => {
    open(one);
    button("back").focus();
  });
  return one;
}

/** The cases that pass the filters, in the table's order. */
function listed() {
  const typed = search.value.trim().toLowerCase();
  const found = cases.filter(({ cells, words }) => words.includes(typed) && ["", cells.status].includes(status.value));
  const compare = (a, b) => (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
  return found.sort((a, b) => order.direction * compare(a.cells[order.key], b.cells[order.key]));
}

/** Rows that are in their place stay there, so that a new answer does not take the focus away. */
function fillTable() {
  const [body, rows] = [view.querySelector(".cases tbody"), listed().map(({ row }) => row)];
  const wanted = new Set(rows);
  for (const row of [...body.rows]) if (!wanted.has(row)) row.remove();
  let next = body.firstElementChild;
  for (const row of rows) {
    if (row === next) next = next.nextElementSibling;
    else body.insertBefore(row, next);
  }
  document.getElementById("no-match").hidden = rows.length > 0 || !cases.length;
}

function open(one) {
  if (!one) return;
  opened = one;
  pane.showReport("report", one.page);
  document.getElementById("opened").textContent = one.cells.sample; // a lab report's page has only its alias
  pane.element.scrollTop = 0;
  say(`Report of ${one.cells.sample}: ${STATUS_WORDS[one.cells.status]}.`);
}

function step(by) {
  const all = listed();
  open(all.at((all.indexOf(opened) + by) % all.length));
}

function back() {
  pane.show("table");
  opened.row.querySelector("button").focus();
  opened = null;
}

form.addEventListener("input", forget);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
view.querySelector(".filters").addEventListener("input", () => {
  fillTable();
  say(`${listed().length} of ${cases.length} samples shown.`);
});
view.querySelector(".cases thead").addEventListener("click", ({ target }) => {
  const key = target.dataset.sort;
  if (!key) return;
  order = { key, direction: order.key === key ? -order.direction : key === "probability" ? -1 : 1 };
  view.querySelector("[aria-sort]").removeAttribute("aria-sort");
  target.parentElement.setAttribute("aria-sort", order.direction > 0 ? "ascending" : "descending");
  fillTable();
});
pane.element.addEventListener("keydown", ({ key }) => key === "Escape" && opened && back());
// This has the browser ask before it closes or reloads the tab.
addEventListener("beforeunload", (event) => cases.length && !isDownloaded && event.preventDefault());

onButtons(view, {
  clear() {
    form.reset();
    files.clear();
    forget();
  },
  tidy() {
    files.removeUnknown();
    form.querySelector("[type=submit]").focus();
  },
  stop() {
    forget();
    form.querySelector("[type=submit]").focus();
  },
  download() {
    const bytes = Uint8Array.from(atob(archive), (byte) => byte.charCodeAt(0));
    save("cupdask-answers.zip", bytes, "application/zip");
    isDownloaded = true;
  },
  key() {
    const rows = cases.filter(({ alias }) => alias).map(({ alias, cells }) => [alias, cells.sample]);
    saveTable("cupdask-key-with-file-names.csv", [["alias", "file"], ...rows]);
  },
  blank: () => saveTable("sheet.csv", [[...view.querySelectorAll("#example-sheet th")].map((th) => th.textContent)]),
  back,
  previous: () => step(-1),
  next: () => step(1),
  print: () => print(),
  html: () => save(opened.name, opened.page, "text/html"),
});

forget();
