// The WebSocket: keeping it open, and saying why it is not.

const RETRY_MS = 1000;
const ANSWER_MS = 3000; // for a view, or the server is not responding
const GIVE_UP_MS = 20_000; // then a new connection is tried
const REMEDIES = { 503: "Close another tab, and this one takes its place." };

let socket = null;
let watchdogs = [];

function socketAddress(path) {
  const url = new URL(path + location.search, location.href);
  url.protocol = location.protocol.replace("http", "ws");
  return url;
}

function send(request) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(request));
}

function showConnection(problem) {
  state.connected = !problem;
  document.body.classList.toggle("connected", !problem);
  write("connection", problem ?? "Connected");
  showListening();
  if (!problem) return;
  $("picture").hidden = true;
  $("partial").textContent = "";
  showMeters(null);
}

function expectAnswer() {
  expectNothing();
  watchdogs = [
    setTimeout(showConnection, ANSWER_MS, "The server is not responding"),
    setTimeout(connect, GIVE_UP_MS),
  ];
}

function expectNothing() {
  watchdogs.forEach(clearTimeout);
}

// A hidden tab gets no animation frames, and so asks for no pictures.
function askForView() {
  const asked = socket;
  requestAnimationFrame(() => {
    if (asked.readyState !== WebSocket.OPEN) return;
    asked.send("next");
    expectAnswer();
  });
}

// A browser does not tell a script why a WebSocket was refused, but it does for plain HTTP.
async function findCause() {
  try {
    const signal = AbortSignal.timeout(ANSWER_MS);
    const response = await fetch(`watch${location.search}`, { signal });
    if (response.ok) return "Not connected; trying again";
    const cause = (await response.text()).slice(0, 200);
    return `Not connected: ${cause}. ${REMEDIES[response.status] ?? ""}`;
  } catch (error) {
    if (error.name === "TimeoutError") return "The server is not responding";
    return "Not connected: the server has stopped, or cannot be reached. Trying again.";
  }
}

const HANDLERS = {
  hello(hello) {
    expectNothing();
    state.settings = hello;
    document.body.classList.add("greeted");
    $("camera").classList.toggle("off", !hello.camera);
    for (const id of ["controls", "trial"]) $(id).hidden = !hello.listens;
    $("senses").hidden = !hello.microphone && !hello.camera;
    forgetStatuses();
    showClientAddresses(hello);
    showConnection(null);
    resumeTrial();
    askForView();
  },
  async view({ picture, meters }) {
    expectNothing();
    try {
      if (picture) await drawPicture(picture); // undefined: the last one still stands
      if (picture === null) $("picture").hidden = true;
      state.awake = Boolean(meters?.awake);
      if (socket.readyState !== WebSocket.OPEN) return showConnection($("connection").textContent);
      showConnection(null);
      showMeters(meters);
    } finally {
      askForView();
    }
  },
  grammar: showGrammar,
  trial: showTrial,
  partial: showPartial,
  final: showFinal,
  rejected: showRejected,
  wake: showWake,
  status: showStatus,
};

function connect() {
  if (socket) Object.assign(socket, { onmessage: null, onclose: null }).close();
  socket = new WebSocket(socketAddress("watch"));
  expectAnswer();
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    HANDLERS[message.type](message);
  };
  socket.onclose = async () => {
    expectNothing();
    if (state.connected) showConnection("Not connected; trying again");
    showConnection(await findCause());
    setTimeout(connect, RETRY_MS);
  };
}

connect();
