// Asks the server for a reply, and stores it as it grows. It goes on while another chat is shown.
//
// A reply's message has `model`, `reasoning`, `tokens`, `speed`, `thought` (the seconds of reasoning), `error`,
// `seen` (when it was last stored) and `state`: loading, reading or writing, and then done, length, stopped,
// failed or interrupted.
import { streamChat } from "./api.js";
import { quoteFile } from "./attachments.js";
import { showProblem } from "./dom.js";
import { modelFields, needsLoading, refreshModels } from "./models.js";
import { setting } from "./settings.js";
import { leaveMessage, onChange, updateMessage } from "./store.js";

const SAVE_MS = 500;
export const SILENCE_MS = 5000; // after which another tab's reply counts as interrupted

export const running = new Map(); // this tab's replies, by their chats' ids

export function stateOf(message) {
  const unfinished = ["loading", "reading", "writing"].includes(message.state);
  const alive = running.get(message.chat)?.message === message || Date.now() - message.seen < SILENCE_MS;
  return unfinished && !alive ? "interrupted" : message.state;
}

export function reportUnsaved(error) {
  showProblem(`The browser could not store this chat (${error?.name}). Export it, or delete other chats.`);
}

function forServer({ role, content, reasoning, attachments = [] }) {
  const text = [...attachments.filter(({ url }) => !url).map(quoteFile), content].filter(Boolean).join("\n\n");
  const pictures = attachments.filter(({ url }) => url).map(({ url }) => ({ type: "image_url", image_url: { url } }));
  return {
    role,
    content: pictures.length ? [...pictures, { type: "text", text }] : text,
    ...(reasoning && { reasoning_content: reasoning }),
  };
}

function requestFor(history) {
  const [system, temperature] = [setting("system"), setting("temperature")];
  const said = history.filter((message) => message.role === "user" || message.content || message.reasoning);
  return {
    ...modelFields(),
    messages: [...(system ? [{ role: "system", content: system }] : []), ...said.map(forServer)],
    temperature: temperature === "" ? null : Number(temperature),
  };
}

export class Reply {
  #request;
  #controller = new AbortController();
  #firstTime = 0;
  #ending = "done";

  // Adds an empty reply to the chat, after the question.
  constructor(chat, question) {
    this.#request = requestFor(chat.pathTo(question.id));
    const { model = "" } = this.#request;
    const state = needsLoading(model) ? "loading" : "reading";
    const fields = { role: "assistant", content: "", reasoning: "", model, state, seen: Date.now() };
    this.message = chat.add(question.id, fields);
    running.set(chat.id, this);
  }

  stop(ending = "stopped") {
    this.#controller.abort(ending);
  }

  // Calls `changed` whenever the message has more to show.
  async run(changed) {
    const { message } = this;
    const { signal } = this.#controller;
    const timer = setInterval(() => {
      this.#save();
      changed();
    }, SAVE_MS);
    let accepted = false;
    // The model may have left memory since it was listed.
    refreshModels().then(() => {
      if (!accepted && message.state === "reading" && needsLoading(message.model)) message.state = "loading";
    });
    try {
      for await (const event of streamChat(this.#request, signal)) {
        accepted = true;
        this.#take(event);
        changed();
      }
      message.state = this.#ending;
    } catch (error) {
      Object.assign(message, signal.aborted ? { state: signal.reason } : { state: "failed", error: error.message });
    }
    clearInterval(timer);
    await this.#save();
    running.delete(message.chat);
    if (accepted) refreshModels();
  }

  #save() {
    this.message.seen = Date.now();
    return updateMessage(this.message).catch(reportUnsaved);
  }

  #take({ choices: [choice], usage }) {
    const { message } = this;
    const { content, reasoning_content: reasoning } = choice?.delta ?? {};
    if (message.state === "loading") message.state = "reading";
    if (choice?.finish_reason === "length") this.#ending = "length";
    if (!content && !reasoning && !usage) return;
    this.#firstTime ||= performance.now();
    const seconds = (performance.now() - this.#firstTime) / 1000;
    message.state = "writing";
    message.content += content ?? "";
    message.reasoning += reasoning ?? "";
    if (reasoning) message.thought = seconds;
    message.tokens = usage?.completion_tokens ?? (message.tokens ?? 0) + 1;
    // Tokens that came in one burst say nothing of the speed.
    if (seconds > 0.02) message.speed = (message.tokens - 1) / seconds;
  }
}

onChange(({ chat, deleted }) => deleted && running.get(chat)?.stop());
addEventListener("pagehide", () => {
  for (const reply of running.values()) {
    reply.stop("interrupted");
    leaveMessage({ ...reply.message, state: "interrupted" });
  }
});
