"""How templates write numbers, times, charts, descriptions, tabs and tables."""

import hashlib
import pickle
from datetime import datetime

from django import template
from django.conf import settings
from django.utils import timezone
from django.utils.encoding import escape_uri_path
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from parimutuel.core import figures
from parimutuel.report.charts.chart import Chart
from parimutuel.report.charts.html import as_html
from parimutuel.server.pages.addresses import address_of
from parimutuel.server.pages.comparison import Comparison
from parimutuel.server.pages.page import HUB_PREFIX, path_of
from parimutuel.server.scoring.standings import Row
from parimutuel.targets.metric import Metric


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A static site lacks the server's addresses, so there a link to one stays as text."""
        if settings.IS_STATIC_SITE:
            return url.lower().startswith(("https://", "http://", "mailto:"))
        return super().validateLink(url)


register = template.Library()
# No markup of the writer's own, and no picture, which would be fetched from elsewhere.
_markdown = _Markdown("commonmark", {"html": False}).enable("table").disable("image")
_NONE = "–"


@register.filter
def figure(value: object, like: float | None = None) -> str:
    if not isinstance(value, float | int):
        return _NONE
    return figures.amount(value, keeps_zeros=True, like=like)


@register.filter
def percent(value: object, number_format: str = ".1") -> str:
    return figures.percent(value, number_format) if isinstance(value, float | int) else _NONE


@register.filter
def beside_market(row: Row, metric: Metric) -> Comparison | None:
    return Comparison.of(row.get("shared_score"), row.get("market_score"), metric)


@register.filter
def is_outside_market(row: Row) -> bool:
    """One that is not designated may have stood in for those that are."""
    return row["benchmark"] or not (row["designated"] or row["credit"])


@register.filter
def verdict(comparison: Comparison | None) -> SafeString | str:
    if not comparison:
        return _NONE
    return format_html('<span class="{}">{}</span>', comparison.verdict, str(comparison))


@register.filter
def digest(value: object) -> str:
    """A key for the cache, which changes whenever the value does."""
    return hashlib.sha256(pickle.dumps(value)).hexdigest()


@register.filter
def drawn(chart: Chart) -> SafeString:
    return mark_safe(as_html(chart))


@register.filter
def moment(value: datetime) -> SafeString:
    """In the contest's zone. A script adds the reader's."""
    local = timezone.localtime(value)
    text = f"{local:%a} {local.day} {local:%b %Y, %H:%M %Z}"
    return format_html('<time datetime="{}">{}</time>', local.isoformat(timespec="seconds"), text)


@register.filter
def markdown(text: str) -> SafeString:
    return mark_safe(_markdown.render(text))


@register.filter
def by_status(counts: dict[str, int]) -> str:
    names = ("final", "provisional", "held", "void", "unknown")
    text = ", ".join(f"{counts[name]:,} {name}" for name in names if counts.get(name))
    if "public" in counts:
        text += f"; {counts['public']:,} public"
    return text


@register.simple_tag(takes_context=True)
def here(context: template.Context, name: str, *arguments: object) -> str:
    """The address of another page of the hub or the contest that is being shown."""
    return path_of(context["scope"].place, name, *arguments)


@register.simple_tag(takes_context=True)
def tab(context: template.Context, text: str, *pages: str) -> SafeString:
    """A link to the first of these pages, which is marked as current on any of them."""
    is_current = context["request"].resolver_match.url_name.removeprefix(HUB_PREFIX) in pages
    address = here(context, pages[0])
    if is_current:
        return format_html('<a href="{}" aria-current="page">{}</a>', address, text)
    return format_html('<a href="{}">{}</a>', address, text)


@register.simple_block_tag
def table(content: SafeString, label: str, style: str = "", is_tall: bool = False) -> SafeString:
    """In a region that scrolls, and that a keyboard can reach."""
    return format_html(
        '<div class="{}" tabindex="0" role="region" aria-label="{}"><table{}>{}</table></div>',
        "scroll tall" if is_tall else "scroll",
        label,
        format_html(' class="{}"', style) if style else "",
        content,
    )


@register.simple_tag(takes_context=True)
def to_page(context: template.Context, number: int, name: str = "page") -> str:
    """The address of another page of the same view. The first page has no number."""
    request = context["request"]
    query = dict(request.GET.lists()) | {name: number if number > 1 else None}
    return address_of(escape_uri_path(request.path), query)
