"""Downloads, for a browser."""

from functools import partial

from django.http import HttpRequest, HttpResponse

from parimutuel.server.pages.page import View, page
from parimutuel.server.people.access import Need, Scope
from parimutuel.server.transfer import downloads
from parimutuel.server.transfer.exporting import export, hub_archive, hub_export


def _download(make: View, need: Need = Need.ANYONE) -> View:
    @page(need)
    def view(request: HttpRequest, scope: Scope, **address: object) -> HttpResponse:
        return make(scope, **address)

    return view


@page(Need.ANYONE)
def truth(request: HttpRequest, scope: Scope) -> HttpResponse:
    return downloads.truth(scope, request.GET.get("version"))


questions = _download(downloads.questions)
template = _download(partial(downloads.template, for_spreadsheet=True))
market = _download(downloads.market)
median = _download(downloads.median)
mean = _download(downloads.mean)
submission = _download(downloads.submission)
standings = _download(downloads.table_of_standings)
ceilings = _download(downloads.table_of_ceilings)
names = _download(downloads.table_of_names)
totals = _download(downloads.table_of_totals)
attachment = _download(downloads.attachment)
tables = _download(export.plain_archive, Need.ORGANISER)
whole_hub = _download(hub_archive.as_zip, Need.ORGANISER)
hub = _download(hub_export.as_zip, Need.ORGANISER)
