const [canvas, audio, phone, play, scrub, time, speed] = [
  "canvas", "audio", "#phone", "#play", "#scrub", "#time", "#speed",
].map((selector) => document.querySelector(selector));
const floats = (text) =>
  text && new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const places = floats(scene.places), ghost = floats(scene.ghost);
const width = 2 * scene.coils.length, last = places.length / width - 1;
const INK = "#3a2f2f", GHOST = "#0b62a4";
let seconds = 0, playing = false, lastTick = 0, request = 0;

function drawMouth(pen, coils, isGhost) {
  pen.strokeStyle = isGhost ? GHOST : INK;
  for (const [colour, weights, offsets] of scene.shapes) {
    if (isGhost && !weights.flat().some(Boolean)) continue;
    pen.beginPath();
    weights.forEach((row, point) => {
      // A coil that has dropped out hides only what follows it.
      const along = (axis) => row.reduce(
        (sum, weight, coil) => (weight ? sum + weight * coils[2 * coil + axis] : sum),
        offsets[point][axis],
      );
      pen.lineTo(along(0), along(1));
    });
    pen.closePath();
    pen.fillStyle = colour;
    if (!isGhost) pen.fill();
    pen.stroke();
  }
  pen.fillStyle = INK;
  for (let coil = 0; coil < width; coil += 2) {
    pen.beginPath();
    pen.arc(coils[coil], coils[coil + 1], 0.9, 0, 2 * Math.PI);
    if (isGhost) pen.stroke();
    else pen.fill();
  }
}

function draw() {
  const frame = Math.min(Math.round(seconds * scene.rate), last);
  const [left, bottom, right, top] = scene.box;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const scale = Math.min(canvas.width / (right - left), canvas.height / (top - bottom));
  const pen = canvas.getContext("2d");
  pen.translate(canvas.width / 2, canvas.height / 2);
  pen.scale(scale, -scale);
  pen.translate(-(left + right) / 2, -(bottom + top) / 2);
  pen.lineWidth = 0.25;
  drawMouth(pen, places.subarray(frame * width, (frame + 1) * width), false);
  if (ghost) drawMouth(pen, ghost.subarray(frame * width, (frame + 1) * width), true);
  phone.textContent = scene.phones[scene.ends.findIndex((end) => frame < end)] ?? "";
  time.textContent = `${(frame / scene.rate).toFixed(3)} s`;
  scrub.value = frame;
}

function seek(to) {
  seconds = to;
  if (audio) audio.currentTime = to;
  draw();
}

function tick(now) {
  // While there is sound, it is the clock.
  if (audio && !audio.paused) seconds = audio.currentTime;
  else seconds += (Math.max(now - lastTick, 0) / 1000) * speed.value;
  lastTick = now;
  draw();
  if (seconds * scene.rate >= last) setPlaying(false);
  else request = requestAnimationFrame(tick);
}

function setPlaying(wanted) {
  playing = wanted;
  play.textContent = playing ? "Pause" : "Play";
  cancelAnimationFrame(request);
  if (!playing) return audio?.pause();
  seek(seconds * scene.rate >= last ? 0 : seconds);
  // Without a sound device, the picture keeps its own time.
  audio?.play().catch(() => {});
  lastTick = performance.now();
  request = requestAnimationFrame(tick);
}

function setSpeed() {
  if (audio) audio.playbackRate = speed.value;
}

play.onclick = () => setPlaying(!playing);
scrub.oninput = () => seek(scrub.value / scene.rate);
speed.onchange = setSpeed;
window.onresize = draw;
document.onkeydown = (event) => {
  if (event.code !== "Space" || [play, speed].includes(event.target)) return;
  event.preventDefault();
  setPlaying(!playing);
};
setSpeed();
draw();
