import { element, showMarkdown } from "./markdown.js";

const byId = (id) => document.getElementById(id);
const prompt = byId("prompt");
const scroller = byId("scroller");

let history = [];
let running = null; // the AbortController of the reply under way

async function call(path, options = {}) {
  const key = byId("key").value.trim();
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  if (response.status === 401) {
    if (!byId("settings").open) byId("settings").showModal();
    byId("key").focus();
    throw new Error("This server needs its API key: enter it under Settings.");
  }
  throw new Error((await response.json()).error.message);
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let held = ""; ;) {
    const { value, done } = await reader.read();
    if (done) throw new Error("The connection ended before the reply did.");
    const lines = (held + value).split("\n");
    held = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
}

class ReplyView {
  message = { role: "assistant", content: "", reasoning_content: "" };
  #reasoning = element("div", { className: "reasoning" });
  #fold = element("details", { hidden: true }, element("summary", {}, "Reasoning"), this.#reasoning);
  #answer = element("div", { className: "answer" });
  #speed = element("div", { className: "speed" });
  node = element("div", { className: "message assistant busy" }, this.#fold, this.#answer, this.#speed);
  #tokens = 0;
  #firstTime = 0;
  #lastTime = 0;
  #remark = "";
  #frame = 0;

  get empty() {
    return !this.message.content && !this.message.reasoning_content;
  }

  add({ choices: [choice], usage }) {
    const { content = "", reasoning_content: reasoning = "" } = choice?.delta ?? {};
    this.message.content += content;
    this.message.reasoning_content += reasoning;
    if (content || reasoning) {
      this.#tokens += 1;
      this.#lastTime = performance.now();
      this.#firstTime ||= this.#lastTime;
    }
    if (usage) this.#tokens = usage.completion_tokens;
    if (choice?.finish_reason === "length") this.#remark = "cut at the length limit";
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  finish(remark) {
    this.#remark ||= remark;
    this.node.classList.remove("busy");
    this.#draw();
  }

  #draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const follows = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    this.#fold.hidden = !this.message.reasoning_content;
    this.#reasoning.textContent = this.message.reasoning_content;
    showMarkdown(this.#answer, this.message.content);
    const seconds = (this.#lastTime - this.#firstTime) / 1000;
    this.#speed.textContent = [
      this.#tokens && `${this.#tokens} tokens`,
      // Tokens that came in one burst say nothing of the speed.
      seconds > 0.02 && `${((this.#tokens - 1) / seconds).toFixed(1)} tokens/s`,
      this.#remark,
    ].filter(Boolean).join(" \u00B7 ");
    if (follows) scroller.scrollTop = scroller.scrollHeight;
  }
}

function requestBody(messages) {
  const system = byId("system").value;
  const temperature = byId("temperature").value;
  return JSON.stringify({
    messages: [...(system ? [{ role: "system", content: system }] : []), ...messages],
    temperature: temperature === "" ? null : Number(temperature),
    stream: true,
    stream_options: { include_usage: true },
  });
}

function setRunning(controller) {
  running = controller;
  byId("send").hidden = Boolean(running);
  byId("stop").hidden = !running;
}

function setPrompt(text) {
  prompt.value = text;
  fitPrompt();
}

function fitPrompt() {
  prompt.style.height = "auto";
  prompt.style.height = `${prompt.scrollHeight}px`;
}

async function ask(text) {
  const dialogue = history;
  const question = { role: "user", content: text };
  const bubble = element("div", { className: "message user" }, text);
  const reply = new ReplyView();
  byId("messages").append(bubble, reply.node);
  byId("problem").textContent = "";
  scroller.scrollTop = scroller.scrollHeight;
  setPrompt("");
  setRunning(new AbortController());
  try {
    const options = { method: "POST", body: requestBody([...dialogue, question]), signal: running.signal };
    for await (const event of events(await call("v1/chat/completions", options))) reply.add(event);
    reply.finish("");
  } catch (error) {
    reply.finish("stopped");
    if (!running.signal.aborted) byId("problem").textContent = error.message;
    if (reply.empty) {
      // Nothing came of it, so the text goes back to where it can be sent again.
      bubble.remove();
      reply.node.remove();
      if (dialogue === history) setPrompt([text, prompt.value].filter(Boolean).join("\n"));
      return;
    }
  } finally {
    setRunning(null);
  }
  const { reasoning_content: reasoning, ...answer } = reply.message;
  dialogue.push(question, reasoning ? reply.message : answer);
}

async function showModel() {
  try {
    const [model] = (await (await call("v1/models")).json()).data;
    byId("model").textContent = model.id;
    byId("problem").textContent = "";
  } catch (error) {
    byId("problem").textContent = error.message;
  }
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  if (!running && prompt.value.trim()) ask(prompt.value);
};
prompt.oninput = fitPrompt;
prompt.onkeydown = (event) => {
  // A touch keyboard has no Shift-Enter, so there Enter starts a line.
  const onTouch = matchMedia("(pointer: coarse)").matches;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || onTouch) return;
  event.preventDefault();
  byId("composer").requestSubmit();
};
byId("stop").onclick = () => running.abort();
byId("clear").onclick = () => {
  running?.abort();
  history = [];
  byId("messages").replaceChildren();
  byId("problem").textContent = "";
  prompt.focus();
};
byId("open-settings").onclick = () => byId("settings").showModal();
byId("key").onchange = showModel;

// The key is kept only for as long as the tab.
for (const [id, store] of [["system", localStorage], ["temperature", localStorage], ["key", sessionStorage]]) {
  byId(id).value = store.getItem(`tensai.${id}`) ?? "";
  byId(id).oninput = () => store.setItem(`tensai.${id}`, byId(id).value);
}
showModel();
