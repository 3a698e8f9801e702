"""report.py RESULT DOCS: rewrites the marked parts of DOCS/performance.md, and the plots beside it."""
import json
import re
import sys
from pathlib import Path

import plot
from figures import Result, counts_table, markdown, times_table
from projection import project


def make_parts(machine: str, rows: dict[str, Result]) -> dict[str, str]:
    results = list(rows.values())
    untried = "".join(f" The row `{name}` was not tried: {row.untried}." for name, row in rows.items() if row.untried)
    loads = [row.load for row in results]
    parts = {
        "machine": f"{machine}.\nThe load average as each row began was {min(loads):.1f} to {max(loads):.1f}.{untried}",
        "times": markdown(times_table(results)),
        "counts": markdown(counts_table(results)),
        "projection": markdown(project(rows["operations"].data, rows["step"].data))
        if rows["operations"].data and rows["step"].data else "Not tried.",
    }
    return parts | {name: markdown(rows[name].table) if rows[name].table else "Not tried."
                    for name in ("first", "first-normal", "chain", "operations")}


def main(result_file: Path, docs: Path) -> None:
    if not result_file.exists():
        sys.exit(f"bench: there is no {result_file}; run make bench")
    result = json.loads(result_file.read_text())
    missing = [name for name, row in result["rows"].items() if row is None]
    if missing:
        sys.exit(f"bench: {result_file} is not complete; run make bench ONLY={','.join(missing)}")
    rows = {name: Result.from_json(row) for name, row in result["rows"].items()}

    page = docs / "performance.md"
    content = page.read_text()
    for name, part in make_parts(result["machine"], rows).items():
        place = re.search(rf"<!-- bench: {name} -->\n(.*?)<!-- end -->", content, re.S)
        if not place:
            sys.exit(f"bench: {page} has lost its mark <!-- bench: {name} -->; put it back")
        content = f"{content[:place.start(1)]}\n{part}\n\n{content[place.end(1):]}"
    page.write_text(content)
    for name, mode in (("first", "default"), ("first-normal", "NORMAL")):
        title = f"A first job: 8 ranks on 2 nodes keep meeting new shapes, in the {mode} find mode"
        (docs / f"first-job-{mode.lower()}.svg").write_text(plot.draw(title, rows[name].data))
    print(f"bench: rewrote {page} and its plots from {result_file}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
