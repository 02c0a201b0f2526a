// Requests to the server.
import { askForKey, setting } from "./settings.js";

const failWith = (message) => () => Promise.reject(new Error(message));

async function call(path, options = {}) {
  const key = setting("key").trim();
  if (/[^ -~]/.test(key)) throw new Error("The API key under Settings has a character that cannot be sent.");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers }).catch(failWith("The server cannot be reached."));
  if (response.ok) return response;
  if (response.status === 401) {
    askForKey();
    throw new Error("This server needs its API key: enter it under Settings.");
  }
  // A proxy's refusal is not JSON.
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The server answered with status ${response.status}.`);
}

export async function listModels() {
  return (await (await call("v1/models")).json()).data;
}

// Yields the events of one chat completion.
export async function* streamChat(request, signal) {
  const body = JSON.stringify({ ...request, stream: true, stream_options: { include_usage: true } });
  const response = await call("v1/chat/completions", { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let held = ""; ;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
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
