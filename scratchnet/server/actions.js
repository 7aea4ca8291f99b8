// What people do. Only their own action ever moves the focus, and an answer never does.

// The one way to change the state. The passage that is being worked on keeps its place on screen.
function update(change) {
  const anchor = document.activeElement?.closest("#passages li, #judge");
  const top = anchor?.getBoundingClientRect().top;
  change();
  render();
  save();
  if (anchor?.offsetParent) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

let actions = 0;  // counted, so that an answer scrolls into view only for someone who has waited
for (const name of ["input", "pointerdown", "keydown", "wheel"]) addEventListener(name, () => { actions += 1; }, true);

async function post(route, body) {
  try {
    const options = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
    const response = await fetch(`api/${route}`, options);
    return response.status === 413 ? {error: "That is too long. Shorten it."} : await response.json();
  } catch {
    return {error: "The server does not answer. Is it still running?"};
  }
}

// The reply goes into `request`. If that is outdated by then, nothing shows it.
async function ask(route, body, request, {reveal, onAnswer}) {
  const before = actions, reply = await post(route, body);
  update(() => {
    Object.assign(request, reply.error ? reply : {answer: reply});
    if (request.answer) onAnswer?.(reply);
  });
  if (request.answer && actions === before) reveal?.scrollIntoView({block: "nearest"});
}

function search() {
  const check = {claim: state.claim, judged: []};
  update(() => {
    state.passages = state.passages.filter(isTyped);
    for (const passage of state.passages) passage.isJudged = false;
    state.check = check;
  });
  ask("check", {claim: check.claim}, check, {
    reveal: byId("label"),
    onAnswer({evidence}) {
      if (state.check !== check) return;
      const passages = evidence.map((found) => ({text: found.text, found, claim: check.claim, isJudged: true}));
      check.judged = passages.map((passage) => ({passage, text: passage.text}));
      state.passages.push(...passages);
    },
  });
}

// By the passages that are part of the verdict. An edited one is the user's own, and has no score.
function judge(reveal) {
  const passages = filledPassages().filter((passage) => passage.isJudged);
  if (!state.claim.trim() || passages.length > MOST_PASSAGES) return update(() => { state.check = null; });
  const check = {claim: state.claim, judged: passages.map((passage) => ({passage, text: passage.text}))};
  const asFound = ({text, found, claim}) => ({text, id: found.id, score: claim === state.claim ? found.score : null});
  const sent = passages.map((passage) => (isTyped(passage) ? passage.text : asFound(passage)));
  update(() => { state.check = check; });
  ask("check", {claim: check.claim, passages: sent}, check, {reveal});
}

function judgeByAll() {
  if (!byId("claim-form").reportValidity()) return;
  for (const passage of filledPassages()) {
    if (passage.claim !== state.claim && !isTyped(passage)) passage.found = null;  // kept by hand
    Object.assign(passage, {isJudged: true, isEditing: false});
  }
  judge(byId("label"));
}

function edit(passage) {
  update(() => { passage.isEditing = true; });
  items.get(passage).body.firstChild.focus();
}

function setRemoved(passage, isRemoved) {
  update(() => { passage.isRemoved = isRemoved; });
  items.get(passage)[isRemoved ? "undo" : "remove"].focus({preventScroll: true});
  if (passage.isJudged) judge();
}

// A typed claim is never lost to another one.
function replaceClaim(claim, isClaimTyped) {
  if (claim === state.claim) return;
  if (state.isClaimTyped && state.claim.trim()) state.replaced.unshift(state.claim);
  Object.assign(state, {claim, isClaimTyped, replaced: [...new Set(state.replaced)].filter((one) => one !== claim)});
}

function bringBack(claim) {
  update(() => replaceClaim(claim, true));
  byId("claim").focus();
}

// Each view is an entry in the browser's history, which remembers the claim that stood there.
let cameFrom = null;
const place = () => ({view: state.view, claim: state.claim, isClaimTyped: state.isClaimTyped});

function goTo(view, claim = state.claim) {
  history.replaceState(place(), "");
  update(() => { replaceClaim(claim, false); state.view = view; });
  history.pushState(place(), "");
}

function askWhy(sentence, button) {
  cameFrom = button;
  goTo("claim", sentence);
  byId("check").focus();
  search();
}

addEventListener("popstate", ({state: then}) => {
  if (!then) return;
  update(() => {
    if (then.view === "claim") replaceClaim(then.claim, then.isClaimTyped);
    state.view = then.view;
  });
  if (then.view === "article") cameFrom?.focus();
});

const on = (id, name, action) => byId(id).addEventListener(name, action);
for (const view of ["claim", "article"]) on(`to-${view}`, "click", () => { if (state.view !== view) goTo(view); });
on("claim", "input", () => update(() => Object.assign(state, {claim: byId("claim").value, isClaimTyped: true})));
on("article", "input", () => update(() => { state.article = byId("article").value; }));
on("claim", "keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("claim-form").requestSubmit();
});
on("claim-form", "submit", (event) => { event.preventDefault(); search(); });
on("add", "click", () => {
  state.passages.push({text: ""});
  edit(state.passages.at(-1));
});
on("judge", "click", judgeByAll);
on("article-form", "submit", (event) => {
  event.preventDefault();
  update(() => { state.results = {text: state.article}; });
  ask("article", {text: state.article}, state.results, {reveal: byId("article-language")});
});

update(restore);
