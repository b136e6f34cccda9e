import { KeyError, call, cleanKey } from "./calls.js";
import { decision, element, showAnswer, showExplanation } from "./report.js";

const MOST_FILES = 32;
const SECONDS = { predict: 30, explain: 300, feedback: 30 }; // Besides a second for each MB.

let cases = []; // Each has a `file`, and in time an `answer` or an `error`, and an `explanation`.
let shown = null;
let current = new AbortController();
let needsAnotherKey = false;
let typing;

function say(id, text, failed = false) {
  element(id).textContent = text;
  element(id).classList.toggle("failed", failed);
}

function ask(route, body, signal, status = "status") {
  const key = element("key") ? cleanKey(element("key").value) : undefined;
  const seconds = SECONDS[route.split("?")[0]] + Math.floor((body.size ?? 0) / 1e6);
  return call(route, body, { key, signal, seconds, waiting: (text) => say(status, text) });
}

function list() {
  const rows = cases.map((each) => {
    const row = document.createElement("tr");
    const button = row.insertCell().appendChild(document.createElement("button"));
    Object.assign(button, { type: "button", textContent: each.file.name, disabled: !each.answer, onclick: () => work(each) });
    button.setAttribute("aria-current", each === shown);
    row.insertCell().textContent = each.answer ? decision(each.answer) : (each.error ?? "waiting");
    return row;
  });
  element("files").replaceChildren(...rows);
  element("files").hidden = cases.length < 2;
}

function show(chosen) {
  if (shown !== chosen) showAnswer((shown = chosen));
  list();
}

// Every file gets its answer first. Only the one that is shown is explained.
async function work(chosen = shown) {
  current.abort();
  const { signal } = (current = new AbortController());
  needsAnotherKey = false;
  element("again").hidden = true;
  if (chosen) show(chosen);
  try {
    for (const each of cases.filter(({ answer, error }) => !answer && !error)) {
      say("status", `Reading ${each.file.name}…`);
      try {
        Object.assign(each, { answer: await ask("predict", each.file, signal), made: new Date() });
        show(shown ?? each);
      } catch (error) {
        if (signal.aborted || error instanceof KeyError || cases.length === 1) throw error;
        each.error = error.message;
        list();
      }
    }
    if (!shown) throw new Error("None of the files could be read.");
    say("status", "Working out which parts of the image mattered…");
    const explained = shown;
    showExplanation((explained.explanation ??= await ask(`explain?id=${explained.answer.id}`, explained.file, signal)));
    const failed = cases.filter(({ error }) => error).length;
    say("status", `The report is ready.${failed ? ` ${failed} of the ${cases.length} files could not be read.` : ""}`);
    element("again").hidden = !failed;
  } catch (error) {
    if (signal.aborted) return;
    needsAnotherKey = error instanceof KeyError;
    const about = needsAnotherKey || cases.length > 1 ? "" : `${cases[0].file.name}: `;
    say("status", about + error.message, true);
    element("again").hidden = false;
  }
}

function take(files) {
  if (!files.length) return;
  current.abort();
  [cases, shown] = [files.length > MOST_FILES ? [] : [...files].map((file) => ({ file })), null];
  element("report").hidden = element("again").hidden = true;
  needsAnotherKey = false;
  list();
  if (cases.length) work();
  else say("status", `That is ${files.length} files. Choose at most ${MOST_FILES} at a time.`, true);
}

async function sendLabel(event) {
  event.preventDefault();
  const { answer } = shown;
  const names = new FormData(event.target).getAll("truth");
  const body = JSON.stringify({ id: answer.id, ...(answer.label ? { label: names[0] } : { labels: names }) });
  try {
    const recorded = await ask("feedback", body, new AbortController().signal, "thanks");
    if (shown?.answer === answer) say("thanks", `Recorded: ${recorded.label ?? (recorded.labels.join(", ") || "no finding")}.`);
  } catch (error) {
    say("thanks", error.message, true);
  }
}

element("file").addEventListener("change", (event) => {
  take(event.target.files);
  event.target.value = "";
});
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    element("drop").classList.toggle("over", name === "dragover");
    if (name === "drop") take(event.dataTransfer.files);
  });
}
element("key")?.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => (needsAnotherKey || (cases.length && !shown)) && work(), 700);
});
element("again").addEventListener("click", () => {
  for (const each of cases) delete each.error;
  work();
});
element("feedback").addEventListener("submit", sendLabel);
element("print").addEventListener("click", () => window.print());
