// A chat is a tree of messages. Editing or regenerating adds a sibling, so nothing is ever replaced.
//
// Every message has `id`, `chat`, `parent` ("" for a first one), `time`, `role` and `content`.
// The user's has `attachments`. For a reply's fields, see reply.js.

const TITLE_LENGTH = 60;

// Browsers give crypto.randomUUID only to HTTPS and localhost.
const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join("");

export function titleFor({ content, attachments }) {
  const text = content.trim().slice(0, 1000).replace(/\s+/g, " ") || attachments[0].name;
  const letters = Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
  return letters.length > TITLE_LENGTH ? `${letters.slice(0, TITLE_LENGTH).join("")}…` : text;
}

export class Chat {
  #messages = new Map();

  constructor({ id = newId(), title = "", leaf = "" } = {}) {
    this.id = id;
    this.title = title;
    this.leaf = leaf; // the branch that is shown goes through this message
  }

  put(message) {
    this.#messages.set(message.id, message);
  }

  remove(ids) {
    this.leaf = this.pathTo(this.leaf).findLast(({ id }) => !ids.includes(id))?.id ?? "";
    for (const id of ids) this.#messages.delete(id);
  }

  // Makes a message and shows its branch.
  add(parent, fields) {
    const time = Math.max(Date.now(), (this.#messages.get(parent)?.time ?? 0) + 1);
    const message = { id: newId(), chat: this.id, parent, time, ...fields };
    this.put(message);
    this.leaf = message.id;
    return message;
  }

  // The oldest first.
  childrenOf(id) {
    return [...this.#messages.values()].filter((message) => message.parent === id).sort((a, b) => a.time - b.time);
  }

  // The message with all that led to it.
  pathTo(id) {
    const path = [];
    for (let message; (message = this.#messages.get(id)); id = message.parent) path.unshift(message);
    return path;
  }

  // The branch that is shown: up to the leaf, and then along the latest messages.
  branch() {
    const path = this.pathTo(this.leaf);
    for (let next; (next = this.childrenOf(path.at(-1)?.id ?? "").at(-1));) path.push(next);
    return path;
  }
}
