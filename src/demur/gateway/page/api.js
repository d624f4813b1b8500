// The key travels in a header and never in a cookie, so no other site can make a browser send it.

export class Refused extends Error {
  constructor(status, body) {
    super(body?.error?.message ?? `the server replied with status ${status}`);
    Object.assign(this, { status, body });
  }
}

export async function send(path, body) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("key")}` };
  if (body) headers["content-type"] = "application/json";
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  const response = await fetch(`/review/api/${path}`, request).catch(() => {
    throw new Error("the server cannot be reached; check that it is running");
  });
  if (response.ok) return response;
  throw new Refused(response.status, await response.json().catch(() => null));
}

export const api = async (path, body) => (await send(path, body)).json();
