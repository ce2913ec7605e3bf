// Each scene is a <template>, in the order forward, backward, closing. This only shows one and lights the graph.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const scenes = all("template.scene").map((template) => ({
  template,
  backward: template.dataset.phase === "backward",
  node: template.dataset.node,
  sources: template.dataset.sources.split(" ").filter(Boolean),
  completes: template.dataset.completes.split(" ").filter(Boolean),
}));
const firstBackward = scenes.findIndex((scene) => scene.backward);
const [boxes, lines, marks] = [all(".box"), all(".line"), all("aside [data-nodes]")];
let now = 0;

function show(index) {
  now = Math.max(0, Math.min(scenes.length - 1, index));
  const scene = scenes[now], past = scenes.slice(0, now + 1);
  const content = scene.template.content.cloneNode(true);
  for (const slot of all("[data-array]", content)) slot.append(byId(slot.dataset.array).content.cloneNode(true));
  byId("scene").replaceChildren(content);
  byId("scene").scrollTop = 0;

  const made = new Set(past.flatMap((each) => [each.node, ...each.sources]));
  const reached = new Set(past.flatMap((each) => each.completes));
  const sources = new Set(scene.sources), box = byId("n" + scene.node);
  for (const each of boxes) {
    const node = each.id.slice(1);
    each.classList.toggle("current", each === box);
    each.classList.toggle("source", sources.has(node));
    each.classList.toggle("ahead", !scene.backward && !made.has(node));
    each.classList.toggle("reached", reached.has(node));
  }
  for (const line of lines) {
    const { from, to, row } = line.dataset;
    const leadsHere = box !== null && (to === undefined ? +row > +box.dataset.row : to === scene.node);
    line.classList.toggle("lit", leadsHere && sources.has(from));
  }
  for (const mark of marks) {
    const nodes = mark.dataset.nodes.split(" "), isLayer = mark.closest("#layers") !== null;
    mark.classList.toggle("current", box !== null && nodes.some((node) => (isLayer ? sources.has(node) : node === scene.node)));
  }
  const layer = document.querySelector("#layers .current");
  if (layer) layer.parentNode.scrollTop = layer.offsetTop - layer.parentNode.clientHeight / 2;

  document.body.classList.toggle("backward", scene.backward);
  byId("forward").setAttribute("aria-pressed", !scene.backward);
  byId("backward").setAttribute("aria-pressed", scene.backward);
  byId("previous").disabled = now === 0;
  byId("next").disabled = now === scenes.length - 1;
  byId("slider").value = now;
  if (box) bringIntoView(box);
}

// Not scrollIntoView, which would also scroll a notebook around the page.
function bringIntoView(box) {
  const canvas = byId("canvas"), outer = canvas.getBoundingClientRect(), inner = box.getBoundingClientRect();
  const room = Math.min(110, outer.height / 3);
  if (inner.top < outer.top + room || inner.bottom > outer.bottom - room)
    canvas.scrollTop += (inner.top + inner.bottom - outer.top - outer.bottom) / 2;
  if (inner.left < outer.left || inner.right > outer.right)
    canvas.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
}

// A node's own scene or, for a leaf, the first that it takes part in.
function showNode(node, backward) {
  const tests = [(scene) => scene.node === node, (scene) => scene.sources.includes(node)];
  for (const phase of [backward, !backward])
    for (const test of tests) {
      const index = scenes.findIndex((scene) => scene.backward === phase && test(scene));
      if (index >= 0) return show(index);
    }
}

byId("previous").onclick = () => show(now - 1);
byId("next").onclick = () => show(now + 1);
byId("forward").onclick = () => show(0);
byId("backward").onclick = () => show(firstBackward);
byId("slider").max = scenes.length - 1;
byId("slider").oninput = (event) => show(+event.target.value);
byId("theme").onclick = () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
};
for (const box of boxes) box.onclick = () => showNode(box.id.slice(1), scenes[now].backward);
for (const mark of marks) mark.onclick = () => showNode(mark.dataset.nodes.split(" ")[0], true);
document.onkeydown = (event) => {
  const targets = { ArrowRight: now + 1, ArrowLeft: now - 1, Home: 0, End: scenes.length - 1 };
  if (event.key in targets && !(event.altKey || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    show(targets[event.key]);
  }
};

const graph = byId("canvas").firstElementChild, natural = graph.width.baseVal.value;
graph.style.width = `clamp(${0.8 * natural}px, 100%, ${natural}px)`;
show(0);
