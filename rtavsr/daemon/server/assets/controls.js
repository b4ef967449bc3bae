// Pause and push-to-talk, and the line that says whether anything listens.

let pressed = false;
let pausedBeforePress = false;

function describeListening() {
  const { listens, microphone, wake } = state.settings;
  if (!state.connected) return "";
  if (!listens) return "Nothing is listening";
  if (state.listening === "listening_paused") return "Paused";
  if (state.listening === "listening_held") return "Speak, then let go";
  if (state.trying) return "Say one of your commands";
  if (wake) return state.awake ? "Awake: say a command" : `Say “${wake}”, then a command`;
  return microphone ? "Waiting for speech" : "Reading lips, with no microphone";
}

function showListening() {
  const held = state.listening === "listening_held";
  if (!held) pausedBeforePress = state.listening === "listening_paused";
  write("state", describeListening());
  write("pause", pausedBeforePress ? "Resume" : "Pause");
  $("talk").setAttribute("aria-pressed", held);
  for (const id of ["pause", "talk", "try", "end-trial"]) $(id).disabled = !state.connected;
}

function press(down) {
  if (down !== pressed) send({ control: down ? "press" : "release" });
  pressed = down;
}

$("pause").onclick = () => send({ control: pausedBeforePress ? "resume" : "pause" });
Object.assign($("talk"), {
  onpointerdown(event) {
    if (event.button !== 0) return;
    $("talk").setPointerCapture(event.pointerId);
    press(true);
  },
  onlostpointercapture: () => press(false),
  onkeydown: ({ key }) => void ([" ", "Enter"].includes(key) && press(true)),
  onkeyup: ({ key }) => void ([" ", "Enter"].includes(key) && press(false)),
  onblur: () => press(false),
  oncontextmenu: (event) => event.preventDefault(), // which a long touch opens
});
