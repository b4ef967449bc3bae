// The scripts are joined into one module, this one first.
// Words and messages come from grammars and clients: they enter the page only as textContent.

const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const milliseconds = (seconds) => `${Math.round(1000 * seconds)} ms`;
const decibels = (level) => `${Math.round(level)} dB`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const state = {
  settings: {}, // the server's hello
  connected: false,
  listening: "listening_on", // the last such status code
  awake: false,
  trying: false,
};

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className, dir: "auto" });
  node.append(...children); // strings become text nodes
  return node;
}

// Writing the same text again would make a screen reader repeat it, and drop a selection.
function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}
