// htmx asks for the parts that change. This says when that fails, and leaves alone what the reader is busy with.
"use strict";

const offline = document.getElementById("offline");
const trouble = Object.assign(document.createElement("p"), { id: "trouble", className: "notice bad", role: "alert", hidden: true });
offline.after(trouble);

// An update would undo a selection, so that gets a while to be copied.
let selectedAt = 0;
document.addEventListener("selectionchange", () => (selectedAt = Date.now()));

// The parts that ask for themselves would go on showing a resource that has gone, or has been replaced.
const subject = () => document.getElementById("resource")?.dataset.subject;
const firstSubject = subject();
document.addEventListener("htmx:afterSettle", () => subject() !== firstSubject && location.reload());

document.addEventListener("htmx:beforeRequest", (event) => {
  const selection = document.getSelection();
  const isSelected = Date.now() - selectedAt < 15000 && !selection.isCollapsed && event.target.contains(selection.anchorNode);
  // The log is laid out from its end, where scrollTop is 0.
  const isReadingBack = event.target.querySelector(".log")?.scrollTop < -20;
  const isFirst = event.target.querySelector("[aria-busy]") || event.target.getAttribute("hx-trigger") === "load";
  if (!isFirst && (document.hidden || isSelected || isReadingBack)) event.preventDefault();
});

document.addEventListener("htmx:afterRequest", (event) => {
  const { status, responseText } = event.detail.xhr;
  // A new server on the same port does not know the cookie.
  offline.hidden = status !== 0 && status !== 401;
  if (event.target.parentElement?.id !== "main") return;
  const problem = status >= 400 && new DOMParser().parseFromString(responseText, "text/html").querySelector("#problem");
  trouble.hidden = !problem;
  if (problem) trouble.textContent = `${problem.querySelector("h1").textContent}: ${problem.querySelector("p").textContent}`;
});

// Loading and disconnected screens give way to their page.
async function retry() {
  const response = await fetch(location.href).catch(() => null);
  offline.hidden = response !== null;
  const next = response && new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[data-passing]");
  if (response && !next) return location.reload();
  if (next) document.getElementById("problem").replaceWith(next);
  setTimeout(retry, 1000);
}
if (document.querySelector("[data-passing]")) setTimeout(retry, 500);

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[name=q]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
