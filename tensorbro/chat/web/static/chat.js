// Text reaches the page only as text nodes, so nothing that anyone types can become markup.
const $ = (id) => document.getElementById(id);
let teachable = false;
let queue = Promise.resolve();

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function button(label, onclick) {
  return Object.assign(make("button", "", label), { onclick });
}

function show(...elements) {
  $("log").append(...elements);
  $("log").scrollTop = $("log").scrollHeight;
}

async function call(method, path, body) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

// One request at a time, so that replies keep their order.
function attempt(work) {
  queue = queue.then(work).then(
    () => { $("error").hidden = true; },
    (error) => Object.assign($("error"), { textContent: error.message, hidden: false }),
  );
}

function showConversation(state) {
  teachable = state.teachable;
  $("name").textContent = state.name;
  for (const element of document.querySelectorAll(".teaching")) element.hidden = !teachable;
  $("persona").hidden = state.personas.length < 2;
  $("persona").replaceChildren(new Option("Persona", ""), ...state.personas.map((name) => new Option(name, name)));
  $("persona").value = state.persona;
  $("log").replaceChildren();
  for (const exchange of state.exchanges) {
    show(make("p", "said", exchange.text));
    showReply(exchange);
  }
}

function showReply(exchange) {
  // A correction is about the latest reply, so only that one offers it.
  for (const old of document.querySelectorAll(".correct")) old.remove();
  const actions = make("p", "small", button("Why this reply?", () => attempt(() => toggleWhy(exchange, actions))));
  if (exchange.number === null) actions.replaceChildren();
  else if (teachable) {
    const correct = button("Correct it", () => {
      correct.remove();
      actions.after(correctionForm());
      actions.nextSibling.firstChild.focus();
    });
    correct.className = "correct";
    actions.append(correct);
  }
  show(make("p", "reply", exchange.reply), actions);
}

function correctionForm() {
  const input = Object.assign(make("input", ""), { placeholder: "What should it have said?", required: true });
  const form = make("form", "correct", input, make("button", "", "Teach"));
  form.onsubmit = (event) => {
    event.preventDefault();
    send(`That's wrong. You should have said: ${input.value}`);
  };
  return form;
}

async function toggleWhy(exchange, actions) {
  if (actions.panel?.isConnected) return actions.panel.remove();
  const why = await call("GET", `messages/${exchange.number}/why`);
  const panel = make("div", "why", make("p", "", make("b", "", why.source), `: ${why.reason}`));
  if (why.candidates.length) {
    const row = (one) => make("tr", "", ...[one.score.toFixed(2), one.text, one.source].map((cell) => make("td", "", cell)));
    panel.append(make("table", "candidates", make("caption", "", "Candidates, by score"), ...why.candidates.map(row)));
  }
  if (why.attention) panel.append(heatMap(why.attention));
  actions.after((actions.panel = panel));
  panel.scrollIntoView({ block: "nearest" });
}

function heatMap({ prompt, reply, shares }) {
  const most = Math.max(...shares.flat());
  const cell = (share) => {
    const element = Object.assign(make("td", ""), { title: share.toFixed(2) });
    element.style.background = `rgb(194 65 12 / ${share / most})`;
    return element;
  };
  return make(
    "table", "heat",
    make("caption", "", "Where the network looks, for each word"),
    make("tr", "", make("th", ""), ...prompt.map((token) => make("th", "", make("span", "", token)))),
    ...reply.map((token, row) => make("tr", "", make("th", "", token), ...shares[row].map(cell))),
  );
}

function send(text) {
  attempt(async () => {
    const said = make("p", "said", text);
    show(said);
    try {
      const exchange = await call("POST", "messages", { text });
      if (exchange.number === 0) $("log").replaceChildren(said); // the last conversation is over
      showReply(exchange);
    } catch (error) {
      said.remove();
      $("text").value ||= text;
      throw error;
    }
  });
}

function command(name) {
  attempt(async () => {
    const answer = await call("POST", `commands/${name}`);
    if (name === "forget") showConversation(await call("GET", "conversation"));
    show(make("p", "note", answer.text));
  });
}

$("compose").onsubmit = (event) => {
  event.preventDefault();
  const text = $("text").value.trim();
  $("text").value = "";
  if (/^\/[a-z]+$/i.test(text)) command(text.slice(1).toLowerCase());
  else if (text) send(text);
};
$("persona").onchange = () => attempt(async () => showConversation(await call("PUT", "persona", { name: $("persona").value })));
for (const element of document.querySelectorAll("[data-command]")) element.onclick = () => command(element.dataset.command);
attempt(async () => showConversation(await call("GET", "conversation")));
