// File and class names are written with textContent only, so they stay text.
const element = (id) => document.getElementById(id);
let current = new AbortController();

function say(text, failed = false) {
  element("status").textContent = text;
  element("status").classList.toggle("failed", failed);
}

async function ask(route, file, signal) {
  const headers = { "Content-Type": "application/octet-stream" };
  if (element("key")) headers.Authorization = `Bearer ${element("key").value}`;
  const response = await fetch(route, { method: "POST", body: file, headers, signal });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

function probabilityRow([name, probability]) {
  const row = document.createElement("tr");
  row.appendChild(document.createElement("th")).textContent = name;
  const bar = row.insertCell().appendChild(document.createElement("div"));
  bar.className = "bar";
  bar.appendChild(document.createElement("div")).style.width = `${100 * probability}%`;
  row.insertCell().append(`${(100 * probability).toFixed(1)}%`);
  row.lastChild.style.whiteSpace = "nowrap";
  return row;
}

function show(file, answer) {
  const passed = answer.model.gate === "passed";
  element("label").textContent = answer.label ?? (answer.labels.join(", ") || "no finding called");
  const doubted = answer.uncertain_labels?.join(", ") ?? "this image";
  element("certainty").textContent = answer.uncertain ? `The model is uncertain about ${doubted}.` : "";
  element("verdict").classList.toggle("doubt", answer.uncertain || !passed);
  const ranked = Object.entries(answer.probabilities).sort((a, b) => b[1] - a[1]);
  element("probabilities").replaceChildren(...ranked.map(probabilityRow));
  element("name").textContent = file.name;
  element("model").textContent = `${answer.model.name}, version ${answer.model.version}`;
  element("gate").textContent = passed ? "passed" : "failed: do not trust it";
  element("gate").className = passed ? "yes" : "no";
  element("made").textContent = new Date().toLocaleString();
  for (const id of ["image", "overlay"]) {
    element(id).parentElement.hidden = !answer[id];
    if (answer[id]) element(id).src = answer[id];
  }
  element("explains").textContent = `Colour marks what speaks for “${answer.explains}”`;
  element("report").hidden = false;
}

async function examine(file) {
  if (!file) return;
  current.abort();
  current = new AbortController();
  const { signal } = current;
  element("report").hidden = true;
  say(`Reading ${file.name}…`);
  try {
    show(file, await ask("predict", file, signal));
    say("Working out which parts of the image mattered…");
    show(file, await ask("explain", file, signal));
    say("The report is ready.");
  } catch (error) {
    if (!signal.aborted) say(`${file.name}: ${error.message}`, true);
  }
}

element("file").addEventListener("change", (event) => {
  examine(event.target.files[0]);
  event.target.value = "";
});
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    element("drop").classList.toggle("over", name === "dragover");
    if (name === "drop") examine(event.dataTransfer.files[0]);
  });
}
element("print").addEventListener("click", () => window.print());
