// All that the page knows. Actions change it, and what is shown is derived from it.
const state = {
  view: "claim",
  claim: "",
  isClaimTyped: false,  // and not taken from the article
  replaced: [],         // typed claims that another has taken the place of
  article: "",
  // Each passage is {text, isEditing, isRemoved, isJudged}. One from the corpus also has `found`,
  // which is what the server gave, and the `claim` that it was found for.
  passages: [],
  // The last request of each kind, with what was asked, and in time its `answer` or `error`.
  check: null,
  results: null,
};

const isTyped = (passage) => passage.text !== passage.found?.text;
const isShown = (passage) => isTyped(passage) || passage.isEditing || passage.claim === state.claim;
const shownPassages = () => state.passages.filter(isShown);
const keptPassages = () => shownPassages().filter((passage) => !passage.isRemoved);
const filledPassages = () => keptPassages().filter((passage) => passage.text.trim());

// A request counts only while the texts that it was about are those on the page.
function currentCheck() {
  const {check} = state, kept = keptPassages();
  const isAsAsked = ({passage, text}) => kept.includes(passage) && passage.text === text;
  return check?.claim === state.claim && check.judged.every(isAsAsked) ? check : null;
}

const currentResults = () => (state.results?.text === state.article ? state.results : null);

// What was typed outlives a reload, in this tab alone. Verdicts don't: the run may be another.
function save() {
  const {view, claim, isClaimTyped, replaced, article} = state;
  const passages = state.passages.filter(isTyped).map(({text, isRemoved}) => ({text, isRemoved}));
  try {
    sessionStorage.scratchnet = JSON.stringify({view, claim, isClaimTyped, replaced, article, passages});
  } catch { /* storage is full or forbidden, and the page works without it */ }
}

function restore() {
  try {
    Object.assign(state, JSON.parse(sessionStorage.scratchnet));
  } catch { /* there is nothing to restore */ }
  for (const passage of state.passages) passage.isEditing = true;
}
