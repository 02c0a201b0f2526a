// The model picker and the thinking switch.
import { listModels } from "./api.js";
import { byId, element, showProblem } from "./dom.js";

const picker = byId("model");
const thinkButton = byId("think");
const THINKING = { auto: "mixed", on: "true", off: "false" }; // with the switch's aria-pressed

let models = []; // the server's default comes first
let wanted = null;
let thinking = localStorage.getItem("tensai.thinking") ?? "auto";

const find = (id) => models.find((model) => model.id === id);

// Undefined until the server has listed its models.
export const chosenModel = () => (find(wanted) ?? find(localStorage.getItem("tensai.model")) ?? models[0])?.id;
export const needsLoading = (id) => find(id)?.loaded === false;
// A model that lists no capabilities may have any.
export const modelCan = (capability) => find(chosenModel())?.capabilities?.includes(capability) ?? true;

// The part of a request that the picker and the switch decide.
export function modelFields() {
  const switched = thinking !== "auto" && modelCan("thinking");
  return { model: chosenModel(), ...(switched && { chat_template_kwargs: { enable_thinking: thinking === "on" } }) };
}

function showChoice() {
  picker.value = chosenModel() ?? "";
  thinkButton.hidden = !models.length || !modelCan("thinking");
  thinkButton.ariaPressed = THINKING[thinking];
  thinkButton.lastChild.textContent = `Think: ${thinking}`;
}

// Picks this model if the server has it, or else the one that the user picked last.
export function preferModel(id) {
  wanted = id;
  showChoice();
}

function options() {
  const option = ({ id }) => element("option", { value: id }, id);
  if (!models.length) return [element("option", { value: "" }, "No model")];
  if (!models.some(({ id }) => needsLoading(id))) return models.map(option);
  const group = (label, waits) =>
    element("optgroup", { label }, models.filter(({ id }) => needsLoading(id) === waits).map(option));
  return [group("Loaded", false), group("Loads when used", true)].filter((node) => node.children.length);
}

async function readModels() {
  const listed = (await listModels()).filter((model) => model.kind === "generation");
  // Replacing the options would close a list that is open.
  if (listed.length && JSON.stringify(listed) === JSON.stringify(models)) return;
  models = listed;
  picker.replaceChildren(...options());
  showChoice();
}

// Models come and go. A fault here is not shown, since the next reply will meet it too.
export const refreshModels = () => readModels().catch(() => {});

export async function showModels() {
  try {
    await readModels();
    showProblem(models.length ? "" : "This server has no model that can chat.");
  } catch (error) {
    showProblem(error.message);
  }
}

picker.onchange = () => {
  localStorage.setItem("tensai.model", picker.value);
  preferModel(picker.value);
};
// Without a key, asking again would reopen the settings each time that they give the focus back.
picker.onfocus = () => models.length && refreshModels();
thinkButton.onclick = () => {
  const states = Object.keys(THINKING);
  thinking = states[(states.indexOf(thinking) + 1) % states.length];
  localStorage.setItem("tensai.thinking", thinking);
  showChoice();
};
