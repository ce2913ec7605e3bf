"""The graph of a pass, as SVG and in Graphviz's language."""

from __future__ import annotations

from html import escape
from pathlib import Path

from minigrad.autograd.tape import Step
from minigrad.explain.layout import HEIGHT, WIDTH, layout_of
from minigrad.explain.narration import left_out, printable, summary_of, title_of
from minigrad.explain.record import Pass, is_given, sources_of
from minigrad.explain.values import number, on_host, rms

LETTERS = 21  # that fit across a box


def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def markup(text: str) -> str:
    return escape(printable(text))


def _kind(step: Step) -> str:
    return "operation" if not is_given(step) else "constant" if step.title == "constant" else "leaf"


def _labels(record: Pass, step: Step) -> tuple[str, str, str, str]:
    """A box's title, its second line, its value or shape, and its gradient."""
    gradient, name = record.gradients.get(step), record.names[step]
    if gradient is None:
        slope = ""
    elif gradient.ndim:
        slope = f"grad rms {number(rms(gradient), 2)}"
    else:
        slope = f"grad {number(on_host(gradient).item(), 3)}"
    if is_given(step):
        return name, {"leaf": "requires grad"}.get(step.title, step.title), summary_of(step), slope
    layer = step.layer.partition(" (")[0]
    return step.title, " · ".join(filter(None, [name * (name != step.title), layer])), summary_of(step), slope


def _fitted(text: str, letters: int) -> str:
    return markup(text if len(text) <= letters else text[: letters // 3] + "…" + text[letters // 3 + 1 - letters :])


def graph_of(record: Pass, extra: str = "", room: int = 0) -> str:
    """An `svg` element. Each box has the id "n" and its place among the steps that are shown."""
    layout = layout_of(record.shown)
    numbers = {step: i for i, step in enumerate(record.shown)}
    width, height = max(layout.width, 480 * bool(room)), layout.height + room
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="graph" viewBox="0 {-room} {width} {height}" width="{width}" '
        f'height="{height}" role="img" aria-label="{markup(title_of(record))}">{extra}'
    ]
    for source, user, row, path in layout.lines:
        to = "" if user is None else f' data-to="{numbers[user]}"'
        parts.append(
            f'<path class="line {_kind(source)}" data-from="{numbers[source]}"{to} data-row="{row}" d="{path}"/>'
        )
    for step, i in numbers.items():
        title, second, summary, slope = _labels(record, step)
        whole = " · ".join(filter(None, [title, second, summary, slope, step.site and step.site.quoted()]))
        parts.append(
            f'<g class="box {_kind(step)}" id="n{i}" data-row="{layout.rows[step]}" '
            f'transform="translate{layout.corners[step]}"><title>{markup(whole)}</title>'
            f'<rect width="{WIDTH}" height="{HEIGHT}" rx="8"/>'
            f'<text class="title" x="10" y="19">{_fitted(title, LETTERS - 2)}</text>'
            f'<text class="second" x="10" y="34">{_fitted(second, LETTERS + 4)}</text>'
            f'<text class="summary" x="10" y="49">{_fitted(summary, max(LETTERS + 4 - len(slope), 8))}</text>'
            f'<text class="slope" x="{WIDTH - 9}" y="49">{slope}</text></g>'
        )
    return "\n".join([*parts, "</svg>"])


def svg_of(record: Pass) -> str:
    notice = left_out(record)
    style = f'<style>{asset("graph.css")}</style><rect class="ground" y="-30" width="100%" height="200%"/>'
    return graph_of(
        record, style + f'<text class="notice" x="20" y="-8">{notice}</text>' * bool(notice), 30 * bool(notice)
    )


def _quoted(*lines: str) -> str:
    plain = [printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines if line]
    return '"' + "\\n".join(plain) + '"'


def dot_of(record: Pass) -> str:
    numbers = {step: i for i, step in enumerate(record.shown)}
    fills = {"operation": "#ffffff", "leaf": "#e3f4ec", "constant": "#f1f2f4"}
    lines = [
        f"label={_quoted(title_of(record), left_out(record))} labelloc=t fontname=Helvetica",
        'node [shape=box style="rounded,filled" fontname=Helvetica fontsize=11]',
    ]
    for step, i in numbers.items():
        lines.append(f'n{i} [label={_quoted(*_labels(record, step))} fillcolor="{fills[_kind(step)]}"]')
        lines += [f"n{numbers[source]} -> n{i}" for source in sources_of(step) if source in numbers]
    return "digraph backward {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
