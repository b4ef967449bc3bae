// Words and messages come from grammars and clients: they enter the page only as textContent.

const LOG_LENGTH = 100;
const CHART_MS = 10_000;
const QUIET_DB = -70;
const LOUD_DB = -6;
const DOUBTFUL = 0.5;
const RETRY_MS = 1000;
const FACES = {
  tracking: "Tracking the face",
  no_face: "No face found, so the lips are not read",
  dark: "Too dark, so the lips are not read",
  frozen: "The picture is frozen, so the lips are not read",
  off: "The camera is not in use",
};
const REASONS = {
  out_of_grammar: "Not a command",
  incomplete: "Unfinished command",
  low_confidence: "Not sure enough",
  still_face: "The face was not speaking",
};

const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const milliseconds = (seconds) => `${Math.round(1000 * seconds)} ms`;

let settings = {};
let weights = []; // {time, share}, oldest first

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className, dir: "auto" });
  node.append(...children); // strings become text nodes
  return node;
}

function list(items) {
  return element("ul", "", ...items.map((item) => element("li", "", item)));
}

function showGrammar({ grammar, columns, examples, words }) {
  $("grammar").textContent = grammar;
  $("choices").className = columns ? "columns" : "";
  if (columns) {
    $("advice").textContent = `One word from each group, such as “${examples[0]}”.`;
    $("choices").replaceChildren(...columns.map(list));
  } else {
    $("advice").textContent = "For example:";
    $("choices").replaceChildren(list(examples), element("p", "detail", `Words: ${words.join(", ")}`));
  }
}

function log(event, headline, details) {
  const source = event.source === "live" ? "" : `${event.source} client`;
  const latency = "latency" in event ? `after ${milliseconds(event.latency)}` : "";
  const line = [source, ...details, latency].filter(Boolean).join(" · ");
  const text = headline.length ? [element("p", "text", ...headline)] : [];
  $("log").prepend(element("li", event.type, ...text, element("p", "detail", line)));
  $("log").children[LOG_LENGTH]?.remove();
  if (latency) {
    $("latency").textContent = milliseconds(event.latency);
    $("partial").textContent = "";
  }
}

function showFinal(event) {
  const words = event.words.flatMap(({ word, confidence }) => {
    const node = element("span", confidence < DOUBTFUL ? "doubtful" : "", word);
    node.title = `${percent(confidence)} sure`;
    node.removeAttribute("dir"); // the line takes its direction from its words
    return [node, " "];
  });
  const slots = Object.entries(event.slots).map(([name, value]) => `${name} = ${value}`);
  const shares = `voice ${percent(event.audio_weight)}, lips ${percent(1 - event.audio_weight)}`;
  log(event, words, [event.intent, ...slots, `${percent(event.confidence)} sure`, shares]);
}

function showRejected(event) {
  const shortfall = `${percent(event.confidence)} sure, ${percent(settings.threshold)} needed`;
  log(event, [REASONS[event.reason] ?? event.reason], [
    event.guess && `nearest: “${event.guess}”`,
    event.reason === "low_confidence" && shortfall,
  ]);
}

function showMeters(meters) {
  const level = meters && settings.microphone ? meters.level_db : null;
  const absent = settings.microphone ? "no sound arrives" : "off";
  $("level-text").textContent = level === null ? absent : `${Math.round(level)} dB`;
  $("level-bar").style.width = percent(level === null ? 0 : Math.max(0, 1 - level / QUIET_DB));
  $("level-bar").classList.toggle("loud", level !== null && level > LOUD_DB);
  $("voice-share").textContent = meters ? percent(meters.audio_weight) : "–";
  $("lips-share").textContent = meters ? percent(1 - meters.audio_weight) : "–";
  $("behind").textContent = meters ? milliseconds(meters.behind) : "–";
  $("camera-lag").textContent = meters?.face === "tracking" ? milliseconds(meters.camera_lag) : "–";
  const noPicture = settings.camera ? "No picture arrives" : FACES.off;
  $("face").textContent = $("picture").hidden ? noPicture : (FACES[meters?.face] ?? "");
  drawWeights(meters);
}

function drawWeights(meters) {
  const now = performance.now();
  weights = weights.filter(({ time }) => now - time < CHART_MS);
  if (meters) weights.push({ time: now, share: meters.audio_weight });
  const { width, height } = $("weights");
  const pen = $("weights").getContext("2d");
  const colours = getComputedStyle(document.body);
  const x = ({ time }) => width * (1 - (now - time) / CHART_MS);
  pen.clearRect(0, 0, width, height);
  if (!weights.length) return;
  for (const [colour, edge] of [["--voice", height], ["--lips", 0]]) {
    pen.beginPath();
    pen.moveTo(x(weights[0]), edge);
    for (const point of weights) pen.lineTo(x(point), height * (1 - point.share));
    pen.lineTo(x(weights.at(-1)), edge);
    pen.globalAlpha = 0.75;
    pen.fillStyle = colours.getPropertyValue(colour);
    pen.fill();
  }
}

async function drawPicture({ jpeg, mesh, triangles = [] }) {
  const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${jpeg}` });
  await image.decode();
  const canvas = $("picture");
  const { clientWidth, clientHeight } = $("camera"); // drawn at the screen's size, for fine lines
  const zoom = devicePixelRatio * Math.min(clientWidth / image.width, clientHeight / image.height);
  Object.assign(canvas, { width: zoom * image.width, height: zoom * image.height, hidden: false });
  const pen = canvas.getContext("2d");
  pen.scale(zoom, zoom);
  pen.drawImage(image, 0, 0);
  for (const corners of triangles) {
    pen.moveTo(...mesh[corners.at(-1)]);
    for (const corner of corners) pen.lineTo(...mesh[corner]);
  }
  Object.assign(pen, { strokeStyle: "#50ff78", lineWidth: devicePixelRatio / zoom, lineJoin: "round" });
  pen.stroke();
}

function connect() {
  const url = new URL(`watch${location.search}`, location.href);
  url.protocol = location.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  // A hidden tab gets no animation frames, and so asks for no pictures.
  const askForView = () =>
    requestAnimationFrame(() => socket.readyState === WebSocket.OPEN && socket.send("next"));
  const handlers = {
    hello(hello) {
      settings = hello;
      showGrammar(hello);
      document.body.classList.add("connected");
      $("connection").textContent = "Connected";
      askForView();
    },
    async view({ picture, meters }) {
      try {
        if (picture) await drawPicture(picture); // undefined: the last one still stands
        if (picture === null) $("picture").hidden = true;
        showMeters(meters);
      } finally {
        askForView();
      }
    },
    partial: (event) => ($("partial").textContent = event.text),
    final: showFinal,
    rejected: showRejected,
    status: (event) => log(event, [], [event.message]),
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    handlers[message.type](message);
  };
  socket.onclose = () => {
    document.body.classList.remove("connected");
    $("connection").textContent = new URLSearchParams(location.search).has("token")
      ? "Not connected; trying again. After a restart, open the address that rtavsr serve prints."
      : "Not connected. Open the address that rtavsr serve prints, with its token.";
    $("picture").hidden = true;
    $("partial").textContent = "";
    showMeters(null);
    setTimeout(connect, RETRY_MS);
  };
}

connect();
