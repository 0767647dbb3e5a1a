// Keeps a live page connected. After changing the address without a reload, dispatch
// "live:navigate" on the document: the fragments then follow the new address.
import { adoptFragments, applyEdits } from "./fragments.js";
import { typedIn } from "./typing.js";

const CHECK_MS = 15_000;
const MAX_RETRY_MS = 5000;
const LABELS = {
  connecting: "Connecting",
  live: "Live",
  paused: "Paused",
  offline: "Reconnecting",
  gone: "No longer available",
};

const csrfToken = document.querySelector("meta[name=csrf-token]").content;
let attempt = new AbortController(); // aborting it ends the socket, its listeners and its timers
let failures = 0;

function setState(state) {
  const status = document.getElementById("live-status");
  if (status.dataset.state === state) return;
  status.dataset.state = document.documentElement.dataset.connection = state;
  status.textContent = LABELS[state];
}

function startOver() {
  attempt.abort();
  attempt = new AbortController();
  return attempt.signal;
}

function connect() {
  const signal = startOver();
  if (document.hidden) return setState("paused");
  const origin = location.origin.replace(/^http/, "ws");
  const socket = new WebSocket(`${origin}/live${location.pathname}${location.search}`);
  let answered = true;
  // A connection that dies silently, as when a laptop sleeps, never fires "close".
  const check = setInterval(() => {
    if (!answered) return retry("offline");
    answered = false;
    if (socket.readyState === WebSocket.OPEN) socket.send("?");
  }, CHECK_MS);
  const onMessage = ({ data }) => {
    answered = true;
    failures = 0;
    applyEdits(JSON.parse(data).fragments);
    setState("live");
  };
  socket.addEventListener("message", onMessage, { signal });
  socket.addEventListener("close", () => retry("offline"), { signal });
  signal.addEventListener("abort", () => {
    clearInterval(check);
    socket.close();
  });
}

function retry(state) {
  const signal = startOver();
  setState(state);
  const pause = Math.min(250 * 2 ** failures++, MAX_RETRY_MS) * (0.5 + Math.random() / 2);
  setTimeout(() => signal.aborted || reconnect(signal), pause);
}

// Browsers do not say why a socket was refused, so ask for the page itself first.
async function reconnect(signal) {
  const options = { method: "HEAD", redirect: "manual", signal: AbortSignal.timeout(CHECK_MS) };
  const response = await fetch(location.href, options).catch(() => null);
  if (signal.aborted) return;
  if (response?.ok) connect();
  else if (response?.type === "opaqueredirect") signedOut();
  else retry([400, 403, 404].includes(response?.status) ? "gone" : "offline");
}

function signedOut() {
  if (typedIn(document.querySelector("main")).length) retry("gone"); // A reload would lose it.
  else location.reload();
}

// Fragments are shared between users, so their forms come without a CSRF token.
document.addEventListener(
  "submit",
  ({ target: form }) => {
    if (form.getAttribute("method") !== "post" || form.elements.csrfmiddlewaretoken) return;
    const field = { type: "hidden", name: "csrfmiddlewaretoken", value: csrfToken };
    form.append(Object.assign(document.createElement("input"), field));
  },
  { capture: true },
);
document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = csrfToken;
});

if (document.getElementById("live-status")) {
  adoptFragments();
  connect();
  document.addEventListener("visibilitychange", connect);
  document.addEventListener("live:navigate", connect);
  addEventListener("online", connect);
  addEventListener("offline", () => retry("offline"));
}
