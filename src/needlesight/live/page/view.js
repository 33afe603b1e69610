"use strict";
const LABELS = { seen: "NEEDLE SEEN", unsure: "UNSURE", predicted: "PREDICTED", none: "NO NEEDLE", lost: "LOST", stale: "STALE" };
const canvases = document.querySelectorAll("canvas"), form = document.querySelector("form");
let last = null, freshUntil = 0, editedAt = -Infinity;

const text = (id, value) => { document.getElementById(id).textContent = value; };
const fixed = (value, digits, unit) => value == null ? "–" : value.toFixed(digits) + unit;

function drawMarks(pen, marks, state, unit) {
  const [x, y] = marks.tip, [dx, dy] = marks.direction, radius = Math.max(marks.radius, 9 * unit);
  pen.strokeStyle = getComputedStyle(document.body).getPropertyValue("--state");
  pen.lineWidth = 1.5 * unit;
  pen.setLineDash(state === "seen" ? [] : [5 * unit, 5 * unit]);
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.stroke();
  pen.setLineDash([2 * unit, 8 * unit]);
  pen.beginPath();
  pen.moveTo(x + dx * radius, y + dy * radius);
  pen.lineTo(x + dx * 9999, y + dy * 9999);
  pen.stroke();
}

function show() {
  const stale = performance.now() >= freshUntil;
  const state = stale ? "stale" : last.status.doubtful && last.status.state === "seen" ? "unsure" : last.status.state;
  document.body.dataset.state = state;
  text("state", LABELS[state]);
  if (!last) return;
  const health = last.status, now = stale ? {} : health, marks = stale ? {} : last.marks, volumes = !last.controls;
  document.body.classList.toggle("volumes", volumes);
  text("first", volumes ? "Through the tip, along the beam" : "Original");
  text("second", volumes ? "Through the tip, across the beam" : "Enhanced");
  text("radius", marks.radius_mm == null ? fixed(marks.radius, 1, " px") : fixed(marks.radius_mm, 1, " mm"));
  text("probability", fixed(now.probability, 2, ""));
  text("angle", fixed(now.angle_deg, 1, "°"));
  text("steer", `${fixed(now.steer_deg, 0, "°")} · ${fixed(now.next_steer_deg, 0, "°")}`);
  text("position", [now.x_mm, now.y_mm, now.z_mm].map(value => fixed(value, 1, "")).join(" "));
  text("rate", fixed(health.rate_hz, 1, " Hz"));
  text("age", fixed(health.age_ms == null ? null : health.age_ms + performance.now() - last.at, 0, " ms"));
  text("dropped", `${health.dropped ?? 0} / ${health.received ?? 0}`);
  last.images.forEach((image, n) => {
    const [width, height] = last.size, [across, down] = last.marks.spacing ?? [1, 1], zoom = 1000 / width;
    const canvas = canvases[n], pen = canvas.getContext("2d");
    canvas.width = 1000;
    canvas.height = Math.round(height * zoom * down / across);
    pen.scale(zoom, zoom * down / across);
    pen.drawImage(image, 0, 0, width, height);
    pen.translate(0.5, 0.5);
    if (marks.tip && (n === 1 || volumes)) drawMarks(pen, marks, state, width / 500);
  });
}

async function poll() {
  for (;;) {
    try {
      const reply = await fetch(`state?after=${last?.number}`, { signal: AbortSignal.timeout(2000) });
      const at = performance.now(), next = await reply.json();
      next.images = next.pictures.map(src => Object.assign(new Image(), { src }));
      await Promise.all(next.images.map(image => image.decode()));
      last = { ...next, at };
      freshUntil = at + next.fresh_ms;
      text("source", next.status.source ?? "");
      if (next.controls && at - editedAt > 1000) {
        form.gain.value = next.controls.gain;
        form.side.value = next.controls.side ?? "either";
        text("gain-value", next.controls.gain.toFixed(2));
      }
      show();
      await new Promise(resolve => setTimeout(resolve, 15));
    } catch {
      text("source", "No answer from needlesight");
      await new Promise(resolve => setTimeout(resolve, 250));
    }
  }
}

form.addEventListener("input", () => {
  editedAt = performance.now();
  text("gain-value", Number(form.gain.value).toFixed(2));
  const body = JSON.stringify({ gain: Number(form.gain.value), side: form.side.value === "either" ? null : form.side.value || last.controls.side });
  fetch("controls", { method: "POST", headers: { "Content-Type": "application/json" }, body });
});
setInterval(() => { if (performance.now() >= freshUntil) show(); }, 50);
poll();
