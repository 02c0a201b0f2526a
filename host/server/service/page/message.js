// One message on the screen, with its buttons. `actions` has edit, regenerate and select.
import { attachmentView } from "./attachments.js";
import { copy } from "./clipboard.js";
import { element, fitToText, iconButton, setText, submitOnEnter } from "./dom.js";
import { MarkdownView } from "./markdown.js";
import { stateOf } from "./reply.js";

const ENDINGS = { length: "cut at the length limit", stopped: "stopped", interrupted: "interrupted" };

class MessageView {
  #siblings = [];
  #place = element("span", { className: "place" });
  #previous = iconButton("previous", "Previous version", () => this.#step(-1));
  #next = iconButton("next", "Next version", () => this.#step(1));
  versions = element("span", { className: "versions" }, this.#previous, this.#place, this.#next);
  copyButton = iconButton("copy", "Copy", () => copy(this.message.content, this.copyButton));

  constructor(message, actions) {
    this.message = message;
    this.actions = actions;
  }

  get #index() {
    return this.#siblings.findIndex(({ id }) => id === this.message.id);
  }

  #step(by) {
    this.actions.select(this.#siblings.at((this.#index + by) % this.#siblings.length), by < 0 ? "previous" : "next");
  }

  // `busy` is whether this tab is writing a reply in the chat.
  update(message, siblings, busy) {
    this.message = message;
    this.#siblings = siblings;
    this.versions.hidden = siblings.length < 2;
    setText(this.#place, `${this.#index + 1} / ${siblings.length}`);
    this.changeButton.disabled = busy;
    this.draw?.();
  }
}

export class QuestionView extends MessageView {
  #bubble = element("div", { className: "bubble", dir: "auto", hidden: !this.message.content }, this.message.content);
  changeButton = iconButton("edit", "Edit", () => this.#edit());
  #tools = element("div", { className: "tools" }, this.versions, this.copyButton, this.changeButton);
  node = element("article", { className: "message user", ariaLabel: "You" },
    element("div", { className: "attachments" }, this.message.attachments.map((each) => attachmentView(each))),
    this.#bubble, this.#tools);

  #edit() {
    const field = element("textarea", { value: this.message.content, dir: "auto", ariaLabel: "Edit the message" });
    const cancel = element("button", { type: "button", className: "outlined" }, "Cancel");
    const form = element("form", { className: "editor" }, field,
      element("div", { className: "row" }, cancel, element("button", { className: "primary" }, "Send")));
    const close = () => form.replaceWith(this.#bubble, this.#tools);
    cancel.onclick = () => {
      close();
      this.changeButton.focus();
    };
    form.onkeydown = (event) => event.key === "Escape" && !event.isComposing ? cancel.click() : undefined;
    form.onsubmit = (event) => {
      event.preventDefault();
      if (this.changeButton.disabled || !(field.value.trim() || this.message.attachments.length)) return;
      close();
      this.actions.edit(this.message, field.value);
    };
    field.oninput = () => fitToText(field);
    submitOnEnter(field);
    this.#tools.remove();
    this.#bubble.replaceWith(form);
    fitToText(field);
    field.focus();
  }
}

// What a reply that has no text yet is waiting for.
export function progressOf(message) {
  return { loading: `Loading ${message.model}…`, reading: "Reading the prompt…" }[stateOf(message)] ?? "";
}

export class ReplyView extends MessageView {
  #reasoning = new MarkdownView("reasoning");
  #summary = element("summary");
  #fold = element("details", { ontoggle: () => this.draw() }, this.#summary, this.#reasoning.node);
  #answer = new MarkdownView("answer");
  #progress = element("p", { className: "progress" });
  #error = element("p", { className: "error" });
  #facts = element("span", { className: "facts" });
  changeButton = iconButton("again", "Regenerate", () => this.actions.regenerate(this.message));
  node = element("article", { className: "message assistant", ariaLabel: "Reply" },
    this.#fold, this.#answer.node, this.#progress, this.#error,
    element("div", { className: "tools" }, this.versions, this.copyButton, this.changeButton, this.#facts));

  draw() {
    const { content, reasoning, thought, model, tokens, speed, error, time } = this.message;
    const state = stateOf(this.message);
    const progress = progressOf(this.message);
    const waited = Math.floor((Date.now() - time) / 1000);
    const thinking = state === "writing" && !content;
    this.node.ariaBusy = String(Boolean(progress) || state === "writing");
    this.#fold.hidden = !reasoning;
    this.#fold.classList.toggle("thinking", thinking);
    const seconds = thought >= 1 ? ` ${Math.round(thought)} s` : "";
    setText(this.#summary, thinking ? `Thinking…${seconds}` : seconds ? `Thought for${seconds}` : "Reasoning");
    if (this.#fold.open) this.#reasoning.show(reasoning);
    this.#answer.show(content);
    setText(this.#progress, progress && waited > 1 ? `${progress} ${waited} s` : progress);
    setText(this.#error, error ?? "");
    this.copyButton.hidden = !content;
    setText(this.#facts, [
      !progress && model.split("/").at(-1),
      tokens && `${tokens} ${tokens === 1 ? "token" : "tokens"}`,
      speed && `${speed.toFixed(1)} tokens/s`,
      ENDINGS[state],
    ].filter(Boolean).join(" · "));
  }
}
