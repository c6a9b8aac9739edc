// Conveniences only: every page works without this.

for (const time of document.querySelectorAll("time[datetime]")) {
  const moment = new Date(time.dateTime);
  const [, sign, hours, minutes] = time.dateTime.match(/([+-])(\d\d):(\d\d)(:\d\d)?$/);
  if (-moment.getTimezoneOffset() !== Number(sign + (hours * 60 + Number(minutes)))) {
    const own = document.createElement("span");
    const parts = { weekday: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    own.className = "quiet own-time";
    own.textContent = `(${moment.toLocaleString("en-GB", parts)} your time)`;
    time.after(" ", own);
  }
}

for (const button of document.querySelectorAll("[data-copy]")) {
  const input = document.getElementById(button.dataset.copy);
  input.addEventListener("focus", () => input.select());
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(input.value);
    button.textContent = "Copied";
  });
}

// The server hangs up on a file past its limit, which a browser shows only as a broken connection.
for (const input of document.querySelectorAll("[data-most-bytes]")) {
  input.addEventListener("change", () => {
    const most = Number(input.dataset.mostBytes);
    const isLarge = input.files[0]?.size > most;
    input.setCustomValidity(isLarge ? `The file is larger than the limit of ${most / 1e6} MB.` : "");
    input.reportValidity();
  });
}

// After a quick answer, a double click's second half lands on the next page, and on any button there.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
});

document.querySelector("[aria-invalid=true]")?.focus();
