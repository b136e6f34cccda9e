// Showing an answer. File and class names are written with textContent only, so they stay text.
export const element = (id) => document.getElementById(id);
export const decision = (answer) => answer.label ?? (answer.labels.join(", ") || "no finding called");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function probabilityRow(name, probability, threshold) {
  const row = document.createElement("tr");
  row.appendChild(document.createElement("th")).textContent = name;
  const bar = row.insertCell().appendChild(document.createElement("div"));
  bar.className = "bar";
  bar.appendChild(document.createElement("div")).style.width = percent(probability);
  row.insertCell().append(percent(probability));
  row.insertCell().append(threshold < 1 ? percent(threshold) : "never");
  return row;
}

function whyNotTheLikeliest(answer, likeliest) {
  if (!answer.label || answer.label === likeliest) return "";
  const threshold = percent(answer.thresholds[answer.label]);
  return `“${likeliest}” is likelier, but the answer follows the thresholds, and that of “${answer.label}” is ${threshold}.`;
}

function choice(name, isOneOfSeveral) {
  const label = document.createElement("label");
  const type = isOneOfSeveral ? "checkbox" : "radio";
  label.append(Object.assign(document.createElement("input"), { type, name: "truth", value: name, required: !isOneOfSeveral }));
  label.append(` ${name}`);
  return label;
}

export function showAnswer({ file, answer, made }) {
  const passed = answer.model.gate === "passed";
  element("label").textContent = decision(answer);
  const doubted = answer.uncertain_labels?.join(", ") ?? "this image";
  element("certainty").textContent = answer.uncertain ? `The model is uncertain about ${doubted}.` : "";
  element("verdict").classList.toggle("doubt", answer.uncertain || !passed);
  const ranked = Object.entries(answer.probabilities).sort((a, b) => b[1] - a[1]);
  element("threshold").textContent = whyNotTheLikeliest(answer, ranked[0][0]);
  element("probabilities").replaceChildren(...ranked.map(([name, of]) => probabilityRow(name, of, answer.thresholds[name])));
  element("name").textContent = file.name;
  element("model").textContent = `${answer.model.name}, version ${answer.model.version}`;
  element("gate").textContent = passed ? "passed" : "failed: do not trust it";
  element("gate").className = passed ? "yes" : "no";
  element("made").textContent = made.toLocaleString();
  element("id").textContent = answer.id;
  element("choices").replaceChildren(...Object.keys(answer.probabilities).map((name) => choice(name, !answer.label)));
  element("thanks").textContent = "";
  for (const id of ["image", "overlay"]) element(id).parentElement.hidden = true;
  element("report").hidden = false;
}

export function showExplanation(explanation) {
  for (const id of ["image", "overlay"]) {
    element(id).src = explanation[id];
    element(id).parentElement.hidden = false;
  }
  element("explains").textContent = `Colour marks what speaks for “${explanation.explains}”`;
}
