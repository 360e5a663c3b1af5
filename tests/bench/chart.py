"""Draws each engine's speed beside DuckDB's as SVG: a group of bars for each suite."""

from statistics import geometric_mean

WIDTH, LEFT, LONGEST_BAR, LINE = 640, 100, 390, 22
OURS, THEIRS, INK, FAINT_INK = "#1f6feb", "#afb8c1", "#1f2328", "#59636e"


def text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{words}</text>'


def bar(y, engine, ratios, queries, unit):
    """An engine that did not answer every query says so, since its mean leaves out what it found hardest."""
    speed = geometric_mean(ratios) if ratios else 0
    label = f"{speed:.2f}x" if ratios else "no result"
    if 0 < len(ratios) < queries:
        label += f' <tspan fill="{FAINT_INK}">on {len(ratios)} of {queries} queries</tspan>'
    colour = OURS if engine == "queryfs" else THEIRS
    return [
        text(LEFT - 8, y, engine, 'text-anchor="end"'),
        f'<rect x="{LEFT}" y="{y - 13}" width="{speed * unit:.1f}" height="17" fill="{colour}"/>',
        text(LEFT + speed * unit + 6, y, label),
    ]


def draw(panels, caption):
    """`panels` has, for each title, each engine's speed-ups over DuckDB."""
    means = [geometric_mean(ratios) for engines in panels.values() for ratios in engines.values() if ratios]
    unit = LONGEST_BAR / max(means, default=1)
    shapes, y = [], 4
    for title, engines in panels.items():
        y += LINE
        shapes.append(text(12, y, title, 'font-weight="bold"'))
        queries = max(map(len, engines.values()))
        for engine, ratios in sorted(engines.items(), key=lambda item: -geometric_mean(item[1] or [1e-9])):
            y += LINE
            shapes += bar(y, engine, ratios, queries, unit)
        y += LINE // 2
    y += LINE
    shapes.append(text(12, y, caption, f'fill="{FAINT_INK}" font-size="12"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 14}" viewBox="0 0 {WIDTH} {y + 14}"'
            f' font-family="sans-serif" font-size="13" fill="{INK}">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
