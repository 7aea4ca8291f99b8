// From the state to the page. Users' text only ever enters it through textContent and value.
const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const signed = (share) => (share > -0.005 ? "+" : "") + percent(share);

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent: text, className}));
}

// The second click of a double click would hit whatever the first one has put there.
function addButton(parent, text, action) {
  const button = add(parent, "button", text);
  button.addEventListener("click", (event) => { if (event.detail < 2) action(); });
  return button;
}

function setText(element, text) {
  if (element.textContent !== (text ?? "")) element.textContent = text ?? "";
  element.hidden = !text;
}

function setValue(box, text) {
  if (box.value !== text) box.value = text;  // or the cursor would move
}

// Only a verdict that a passage settled is red or green.
function setLabel(element, {label, settled}) {
  element.dataset.label = label ?? "";
  element.classList.toggle("guess", !settled);
  if (label === null) setText(element, "No answer: not sure enough");
  else setText(element, settled === false ? `${label} (a guess)` : label);
}

// Fills an element anew only when `source` is another, so that focus and selection stay.
const sources = new WeakMap();
function fill(element, source, build) {
  if (sources.has(element) && sources.get(element) === source) return;
  sources.set(element, source);
  element.replaceChildren();
  build(element);
}

function render() {
  for (const view of ["claim", "article"]) {
    byId(`${view}-view`).hidden = view !== state.view;
    byId(`to-${view}`).setAttribute("aria-pressed", view === state.view);
    setValue(byId(view), state[view]);
  }
  const check = currentCheck(), results = currentResults();
  const request = state.view === "claim" ? check : results;
  setText(byId("record"), request?.answer?.record ?? RECORD);
  setText(byId("error"), request?.error);
  renderReplaced();
  renderVerdict(check);
  renderPassages(check);
  renderArticle(results);
}

function renderReplaced() {
  fill(byId("replaced"), JSON.stringify(state.replaced), (list) => {
    for (const claim of state.replaced) {
      const row = add(add(list, "li"), "div", "", "row");
      add(row, "div", `Your earlier claim: ${claim}`, "quiet");
      addButton(row, "Bring back", () => bringBack(claim));
    }
  });
}

function renderVerdict(check) {
  const answer = check?.answer, space = byId("verdict-space");
  // While there are passages the space never shrinks, so that they stay under the pointer.
  space.style.minHeight = shownPassages().length ? `${space.offsetHeight}px` : "";
  const isOutdated = !check && state.check && shownPassages().length;
  const idle = isOutdated ? "The text has changed, so there is no verdict for it yet." : "";
  setText(byId("status"), check && !answer && !check.error ? "Checking\u2026" : idle);
  byId("verdict").hidden = !answer;
  if (!answer) return;
  setLabel(byId("label"), answer);
  setText(byId("note"), answer.note);
  const why = answer.explanation, chances = Object.entries(answer.probabilities).sort((a, b) => b[1] - a[1]);
  const shares = check.judged.map(({passage}, n) => [`Passage ${numberOf(passage)}`, why.passages[n]]);
  renderBars(byId("probabilities"), chances, percent);
  renderBars(byId("why"), [["An even share", why.even_share], ["The claim's wording", why.wording], ...shares], signed);
}

function renderBars(element, rows, format) {
  fill(element, JSON.stringify(rows), (parent) => {
    for (const [name, share] of rows) {
      add(parent, "span", name);
      add(parent, "div", "", share < 0 ? "bar against" : "bar").style.width = percent(Math.abs(share));
      add(parent, "span", format(share));
    }
  });
}

const numberOf = (passage) => shownPassages().indexOf(passage) + 1;
const items = new Map();  // the elements of each passage that is shown

function renderPassages(check) {
  const shown = shownPassages(), excess = filledPassages().length - MOST_PASSAGES;
  for (const [passage, {item}] of items) {
    if (!shown.includes(passage)) { item.remove(); items.delete(passage); }
  }
  shown.forEach((passage, n) => {
    if (!items.has(passage)) items.set(passage, newItem(passage, byId("passages").children[n]));
    renderPassage(passage, check);
  });
  const isFull = keptPassages().length >= MOST_PASSAGES;
  const remedy = excess > 0 ? `Remove ${excess} to judge by them.` : "Remove one to add another.";
  setText(byId("limit"), isFull ? `A verdict can rest on at most ${MOST_PASSAGES} passages. ${remedy}` : "");
  byId("evidence").hidden = !shown.length;
  byId("add").disabled = isFull;
  byId("judge").disabled = excess > 0;
}

function newItem(passage, before) {
  const item = byId("passages").insertBefore(document.createElement("li"), before ?? null);
  const head = add(item, "div", "", "row");
  const undo = addButton(head, "Undo", () => setRemoved(passage, false));
  const about = add(head, "div");
  return {
    item, undo,
    title: add(about, "span", "", "quiet"),
    stance: add(about, "span", "", "label"),
    edit: addButton(head, "Edit", () => edit(passage)),
    remove: addButton(head, "Remove", () => setRemoved(passage, true)),
    body: add(item, "div"),
  };
}

function renderPassage(passage, check) {
  const {item, undo, title, stance, edit, remove, body} = items.get(passage);
  const {found, isRemoved, isEditing} = passage;
  const read = check?.answer?.evidence[check.judged.findIndex((one) => one.passage === passage)];
  const name = found ? found.id + (isTyped(passage) ? " (edited)" : "") : "your own";
  const part = check?.answer && !read ? ", not part of this verdict" : "";
  item.style.minHeight = isRemoved ? `${item.getBoundingClientRect().height}px` : "";
  setText(title, `${numberOf(passage)}. ${name}${isRemoved ? ", removed" : part}`);
  setLabel(stance, {label: read?.stance ?? "", settled: true});
  undo.hidden = !isRemoved;
  remove.hidden = !!isRemoved;
  edit.hidden = !!(isRemoved || isEditing);

  const pieces = read?.pieces ?? [[passage.text, false]];
  fill(body, isRemoved ? "" : isEditing ? "box" : JSON.stringify(pieces), () => {
    if (isRemoved) return;
    if (isEditing) {
      const box = Object.assign(add(body, "textarea"), {value: passage.text, rows: 3, ariaLabel: "Passage"});
      box.addEventListener("input", () => update(() => { passage.text = box.value; }));
      return;
    }
    const text = add(body, "p");
    for (const [piece, isMatched] of pieces) add(text, isMatched ? "mark" : "span", piece);
    if (!isTyped(passage) && found.source) add(body, "div", `From ${sourceText(found.source)}`, "quiet source");
  });
}

function sourceText({file, title, line, page, heading}) {
  const place = [file, line && `line ${line}`, page && `page ${page}`].filter(Boolean).join(", ");
  const above = heading.startsWith(title) ? heading : [title, heading].filter(Boolean).join(" > ");
  return above ? `${above} (${place})` : place;
}

function renderArticle(results) {
  const answer = results?.answer;
  byId("article-language").hidden = !answer;
  byId("check-article").textContent = results && !answer && !results.error ? "Checking\u2026" : "Check the article";
  fill(byId("sentences"), answer, (list) => {
    for (const sentence of answer?.sentences ?? []) {
      const item = add(list, "li"), head = add(item, "div", "", "row"), about = add(head, "div");
      const isChecked = "probabilities" in sentence;
      add(item, "p", sentence.text, isChecked ? "" : "quiet");
      if (sentence.score !== null) add(about, "span", sentence.check_worthy ? "Worth checking" : "Not worth checking", "quiet");
      if (isChecked) setLabel(add(about, "span", "", "label"), sentence);
      if (sentence.label && sentence.settled) add(about, "span", ` ${percent(sentence.probabilities[sentence.label])}`);
      else if (sentence.label && sentence.settled === false) add(about, "span", " No passage settles this.", "quiet");
      const button = addButton(head, isChecked ? "Why?" : "Check", () => askWhy(sentence.text, button));
    }
  });
}
