"""A report as text, and for a notebook as annotated source with pictures."""

from typing import TYPE_CHECKING

import jinja2

from ptxsim.counters import Counts
from ptxsim.picture import draw

if TYPE_CHECKING:
    from ptxsim.report import Report

PICTURES_SHOWN = 12
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ptxsim", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _costs(counts: Counts) -> list[tuple[str, bool]]:
    """Phrases about one line, each with whether it is worth a look."""
    phrases = []
    if counts.requests:
        moved = f"{_many(counts.requests, 'request')}, {_many(counts.sectors, 'sector')}"
        used = f"{min(counts.coalescing, 1):.0%} used"
        wasteful = counts.coalescing < 0.5 and counts.sectors > counts.requests
        phrases.append((f"global: {moved}, {counts.bytes:,} B ({used})", wasteful))
    if counts.shared_requests:
        conflicts = _many(counts.bank_conflicts, "bank conflict")
        text = f"shared: {_many(counts.shared_requests, 'request')}, {conflicts}"
        phrases.append((text, counts.bank_conflicts > 0))
    if counts.divergent_branches:
        phrases.append(
            (f"diverges {counts.divergent_branches:,} of {counts.branches:,} times", True)
        )
    return phrases


def _headline(report: "Report") -> str:
    found = _many(len(report.findings), "finding") if report.findings else "no findings"
    return f"{report.name}: {found}"


def as_text(report: "Report") -> str:
    source = ["", *report.source.split("\n")]
    lines = [_headline(report)]
    for finding in report.findings:
        involved = sorted({finding.line, finding.other_line or finding.line})
        lines += [f"  {finding}.", *(f"    {n:>4} | {source[n].strip()}" for n in involved)]
    lines += [f"  warning at line {line}: {text}" for line, text in report.warnings]
    for line, counts in sorted(report.lines.items()):
        if phrases := _costs(counts):
            lines.append(f"  line {line}: {'; '.join(text for text, _ in phrases)}")
    return "\n".join(lines)


def as_html(report: "Report") -> str:
    source = enumerate(report.source.rstrip().split("\n"), start=1)
    patterns = sorted(report.patterns, key=lambda pattern: pattern.line)
    return _TEMPLATES.get_template("report.html.j2").render(
        report=report,
        headline=_headline(report),
        rows=[(n, text, _costs(report.lines.get(n, Counts()))) for n, text in source],
        marked={line for found in report.findings for line in (found.line, found.other_line)},
        pictures=[draw(pattern) for pattern in patterns[:PICTURES_SHOWN]],
    )
