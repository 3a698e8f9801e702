"""Draws each comparison that has a target as a ratio, with its quartiles, on one logarithmic axis."""
import math
from html import escape
from typing import Sequence

from figures import Comparison, ratio_text

WIDTH, LEFT, RIGHT, TOP, PITCH, BOTTOM = 900, 430, 830, 74, 22, 46
MET, MISSED, INK, FAINT = "#1a6fb0", "#c4420e", "#222", "#ddd"


def text(x: float, y: float, content: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"{more}>{escape(content.replace("`", ""))}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" stroke-width="{width}"/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}"/>'


def legend(y: float) -> list[str]:
    return [dot(20, y, MET), text(30, y, "met"), dot(80, y, MISSED), text(90, y, "missed"),
            line(155, y, 180, y, MET, 2), text(186, y, "quartiles"),
            line(265, y - 7, 265, y + 7, INK, 2), text(273, y, "target")]


def draw(comparisons: Sequence[Comparison]) -> str:
    rows = [(each, allowed) for each in comparisons if (allowed := each.allowed())]
    values = [value for each, allowed in rows for value in (*each.ratios(), allowed)]
    first, last = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
    end = TOP + PITCH * len(rows)

    def x_of(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(ratio) - first) / (last - first)

    parts = [f'<rect width="{WIDTH}" height="{end + BOTTOM}" fill="#fff"/>',
             text(16, 20, "Our time as a multiple of the baseline's", more=' font-size="16" font-weight="bold"'),
             *legend(48), text((LEFT + RIGHT) / 2, end + 30, "ratio; further left is faster", "middle")]
    for power in range(first, last + 1):
        for tick in (10.0**power, 3 * 10.0**power)[:1 if power == last else 2]:
            parts += [line(x_of(tick), TOP - 6, x_of(tick), end, "#888" if tick == 1 else FAINT),
                      text(x_of(tick), end + 11, f"{tick:g}", "middle")]
    for number, (each, allowed) in enumerate(rows):
        y = TOP + PITCH * (number + 0.4)
        low, median, high = each.ratios()
        colour = MET if median <= allowed else MISSED
        parts += [text(LEFT - 12, y, f"{each.what} / {each.against}", "end"), line(LEFT, y, RIGHT, y, "#f0f0f0"),
                  line(x_of(allowed), y - 7, x_of(allowed), y + 7, INK, 2),
                  line(x_of(low), y, x_of(high), y, colour, 2), dot(x_of(median), y, colour),
                  text(WIDTH - 16, y, ratio_text(median), "end", f' fill="{colour}"')]
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{end + BOTTOM}" fill="{INK}" '
            'font-family="sans-serif" font-size="13">\n' + "\n".join(parts) + "\n</svg>\n")
