// The settings dialog. What is typed there is stored at once.
import { byId } from "./dom.js";

// The key is kept only for as long as the tab.
const STORES = { system: localStorage, temperature: localStorage, key: sessionStorage };

export const setting = (id) => STORES[id].getItem(`tensai.${id}`) ?? "";

function openSettings() {
  if (byId("settings").open) return;
  for (const id in STORES) byId(id).value = setting(id);
  byId("transfer-result").textContent = "";
  byId("settings").showModal();
}

export function askForKey() {
  openSettings();
  byId("key").focus();
}

for (const [id, store] of Object.entries(STORES)) {
  byId(id).oninput = () => store.setItem(`tensai.${id}`, byId(id).value);
}
byId("open-settings").onclick = openSettings;
