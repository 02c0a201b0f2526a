// Joins the parts of the page, and starts it.
import { onSend } from "./composer.js";
import { openAddress, openChat, send, stopReply } from "./conversation.js";
import { byId, offerFiles, showProblem } from "./dom.js";
import { showModels } from "./models.js";
import { reportUnsaved } from "./reply.js";
import { showChats } from "./sidebar.js";
import { recoverMessages } from "./store.js";
import { exportAll, exportChat, importChats } from "./transfer.js";

const recover = () => recoverMessages().catch(reportUnsaved);
const started = recover().then(openAddress);

onSend(started, send);
byId("stop").onclick = stopReply;
byId("main").onkeydown = (event) => {
  if (event.key === "Escape" && !event.isComposing && !event.target.closest(".editor, select")) stopReply();
};
byId("key").onchange = showModels;
byId("export").onclick = () => exportChat(openChat());
byId("export-all").onclick = exportAll;
offerFiles(byId("import"), byId("import-file"), async ([file]) => {
  byId("transfer-result").textContent = await importChats(file);
});

addEventListener("hashchange", () => {
  showProblem("");
  openAddress();
});
// A tab that closes during a reply leaves its end behind.
addEventListener("storage", ({ newValue }) => newValue && recover());

showModels();
showChats().catch(reportUnsaved);
