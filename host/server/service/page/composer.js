// Where a message is written. Each chat has its own draft, whose text outlives a reload.
import { attachmentView, readAttachment } from "./attachments.js";
import { byId, fitToText, iconButton, offerFiles, showProblem, submitOnEnter } from "./dom.js";
import { chosenModel, modelCan } from "./models.js";

const MOST_SAVED = 1_000_000; // sessionStorage holds only a few times as much

const draftOf = (name) => `tensai.draft.${name}`;
const prompt = byId("prompt");
const files = new Map(); // the attachments of each draft
let draft = draftOf(location.hash.slice(1));
let reading = Promise.resolve();

const attached = () => files.get(draft) ?? [];

function setPrompt(text) {
  prompt.value = text;
  savePrompt();
}

function savePrompt() {
  fitToText(prompt);
  if (prompt.value && prompt.value.length <= MOST_SAVED) sessionStorage.setItem(draft, prompt.value);
  else sessionStorage.removeItem(draft);
}

function setAttached(list) {
  files.set(draft, list);
  byId("attached").replaceChildren(...list.map((attachment) =>
    attachmentView(attachment, iconButton("close", `Remove ${attachment.name}`, () => {
      setAttached(list.filter((other) => other !== attachment));
      prompt.focus();
    }))));
}

function attach(chosen) {
  reading = reading.then(async () => {
    const results = await Promise.allSettled(chosen.map(readAttachment));
    setAttached([...attached(), ...results.flatMap(({ value }) => value ?? [])]);
    showProblem(results.flatMap(({ reason }) => reason?.message ?? []).join("\n"));
    prompt.focus();
  });
}

// `name` is a chat's id, or empty for a new chat.
export function showDraft(name) {
  if (draft === draftOf(name)) return;
  draft = draftOf(name);
  setPrompt(sessionStorage.getItem(draft) ?? "");
  setAttached(attached());
}

export function takeDraft() {
  const message = { content: prompt.value, attachments: attached() };
  setPrompt("");
  setAttached([]);
  return message;
}

// Puts a message before whatever has been typed since.
export function giveBack({ content, attachments }) {
  setPrompt([content, prompt.value].filter(Boolean).join("\n"));
  setAttached([...attachments, ...attached()]);
}

export function setBusy(busy) {
  const hadFocus = [byId("send"), byId("stop")].includes(document.activeElement);
  byId("send").hidden = busy;
  byId("stop").hidden = !busy;
  if (hadFocus) byId(busy ? "stop" : "send").focus();
}

// Nothing is sent before `ready` resolves.
export function onSend(ready, send) {
  byId("composer").onsubmit = async (event) => {
    event.preventDefault();
    await Promise.all([ready, reading]);
    if (byId("send").hidden || !(prompt.value.trim() || attached().length)) return;
    if (attached().some(({ url }) => url) && !modelCan("vision")) {
      return showProblem(`${chosenModel()} cannot see pictures. Pick another model, or remove them.`);
    }
    send(takeDraft());
  };
}

setPrompt(prompt.value || (sessionStorage.getItem(draft) ?? ""));
prompt.oninput = savePrompt;
submitOnEnter(prompt);
offerFiles(byId("attach"), byId("files"), attach);
prompt.onpaste = (event) => {
  const { files: pasted, types } = event.clipboardData;
  // Office programs put a picture of the copied text beside it.
  if (!pasted.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach([...pasted]);
};
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  attach([...event.dataTransfer.files]);
});
addEventListener("resize", () => fitToText(prompt));
