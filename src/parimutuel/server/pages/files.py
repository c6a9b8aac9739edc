"""Downloads, for a browser."""

from typing import Any

from parimutuel.server import downloads, export, hub_export
from parimutuel.server.access import Need, Scope
from parimutuel.server.pages.page import View, page


def _download(make: View, need: Need = Need.ANYONE) -> View:
    @page(need)
    def view(request: Any, scope: Scope, **address: Any) -> Any:
        return make(scope, **address)

    return view


questions = _download(downloads.questions)
template = _download(downloads.template)
market = _download(downloads.market)
truth = _download(downloads.truth)
submission = _download(downloads.submission)
standings = _download(downloads.table_of_standings)
attachment = _download(downloads.attachment)
tables = _download(export.plain_archive, Need.ORGANISER)
hub = _download(hub_export.hub_archive, Need.ORGANISER)
