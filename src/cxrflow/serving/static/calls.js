// Calling the endpoint. Whatever goes wrong becomes an Error whose message a person can act on.
const ATTEMPTS = 8;
const LONGEST_WAIT = 30;

export class KeyError extends Error {}

// A key is often pasted with its header's words, or with invisible characters around it.
export function cleanKey(typed) {
  const visible = typed.replace(/[\p{Cc}\p{Cf}]/gu, "").trim();
  return visible.replace(/^['"]?(?:authorization:\s*)?bearer\s+(.*?)['"]?$/i, "$1");
}

function headersFor(key, body) {
  const headers = { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" };
  if (key === "") throw new KeyError("Enter the API key above.");
  // A header holds bytes, so the key goes as UTF-8.
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  return headers;
}

async function once(route, body, { key, signal, seconds }) {
  const headers = headersFor(key, body);
  const timeout = AbortSignal.timeout(1000 * seconds);
  try {
    const response = await fetch(route, { method: "POST", body, headers, signal: AbortSignal.any([signal, timeout]) });
    const text = await response.text();
    return { response, reply: await Promise.resolve(text).then(JSON.parse).catch(() => null) };
  } catch {
    if (timeout.aborted) throw new Error(`No answer came within ${seconds} seconds. Try again.`);
    throw new Error("The server cannot be reached, or the file has been moved. Check both, and try again.");
  }
}

function pause(seconds, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, 1000 * seconds);
    signal.addEventListener("abort", resolve, { once: true });
  });
}

// `key` is undefined where none is needed. `waiting` is told when the server asks for patience.
export async function call(route, body, options) {
  for (let attempt = 1; ; attempt++) {
    const { response, reply } = await once(route, body, options);
    if (response.ok && reply?.id) return reply;
    const wait = Number(response.headers.get("Retry-After") ?? NaN);
    const isBusy = [429, 503].includes(response.status) && reply?.error?.code !== "no_champion";
    if (isBusy && wait <= LONGEST_WAIT && attempt < ATTEMPTS) {
      options.waiting(`The server is busy. Trying again in ${wait * attempt} s…`);
      await pause(wait * attempt, options.signal);
    } else if (reply?.error?.code === "unauthorized" && options.key) {
      const odd = /[^ -~]/.test(options.key) ? " It has an unusual character, which may have come with pasting." : "";
      throw new KeyError(`That API key is wrong.${odd} Correct it above.`);
    } else if (typeof reply?.error?.message === "string") {
      throw new Error(reply.error.message);
    } else {
      throw new Error(`A gateway or proxy answered in the endpoint's place (HTTP ${response.status}). Try again later.`);
    }
  }
}
