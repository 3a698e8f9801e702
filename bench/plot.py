"""Draws the first job: the time that has passed, against the training step, for each kind of cache."""
import math
from html import escape
from typing import Mapping, Sequence

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM, LINE_HEIGHT = 800, 380, 60, 530, 50, 330, 17
INK, FAINT = "#222", "#ddd"
# In the order of the curves: the kinds of directory, our two jobs, and the ideal.
STYLES = ('stroke="#c4420e"', 'stroke="#d98e04"', 'stroke="#8a5ca8"', 'stroke="#1a6fb0" stroke-width="3.5"',
          'stroke="#1a6fb0" stroke-dasharray="7 4"', 'stroke="#777" stroke-dasharray="2 3"')


def text(x: float, y: float, content: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"{more}>{escape(content.replace("`", ""))}</text>'


def path(points: Sequence[tuple[float, float]], style: str) -> str:
    width = "" if "stroke-width" in style else ' stroke-width="1.5"'
    return f'<path d="M{"L".join(f"{x:.1f} {y:.1f}" for x, y in points)}" fill="none" {style}{width}/>'


def draw(title: str, curves: Mapping[str, Sequence[float]]) -> str:
    steps = max(map(len, curves.values()))
    tick = 10 * math.ceil(max(ends[-1] for ends in curves.values()) / 60)
    highest = tick * math.ceil(max(ends[-1] for ends in curves.values()) / tick)

    def point(step: int, seconds: float) -> tuple[float, float]:
        return LEFT + (RIGHT - LEFT) * step / steps, BOTTOM - (BOTTOM - TOP) * seconds / highest

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
             text(16, 20, title, more=' font-size="16" font-weight="bold"'),
             text((LEFT + RIGHT) / 2, BOTTOM + 34, "training step", "middle")]
    for seconds in range(0, highest + 1, tick):
        parts += [path([point(0, seconds), point(steps, seconds)], f'stroke="{FAINT}" stroke-width="1"'),
                  text(LEFT - 8, point(0, seconds)[1], f"{seconds} s", "end")]
    parts += [text(point(step, 0)[0], BOTTOM + 14, str(step), "middle") for step in range(0, steps + 1, 10)]

    label_y = 0.0
    for (label, ends), style in sorted(zip(curves.items(), STYLES[-len(curves):]), key=lambda curve: -curve[0][1][-1]):
        points = [point(step, seconds) for step, seconds in enumerate([0, *ends])]
        label_y = max(points[-1][1], label_y + LINE_HEIGHT)
        parts += [path(points, style),
                  path([(RIGHT + 8, label_y), (RIGHT + 30, label_y)], style),
                  text(RIGHT + 36, label_y, f"{label}: {ends[-1]:.0f} s")]
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" fill="{INK}" '
            'font-family="sans-serif" font-size="13">\n' + "\n".join(parts) + "\n</svg>\n")
