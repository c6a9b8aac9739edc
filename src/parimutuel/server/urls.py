"""Every address. `tests/server/test_access.py` says who may use each."""

from django.urls import include, path

from parimutuel.server.api import (  # noqa: F401  (They add their routes to `api`.)
    ceiling_routes,
    hub_routes,
    metadata_routes,
    name_routes,
    total_routes,
    weekly_routes,
)
from parimutuel.server.api.health import health
from parimutuel.server.api.routes import api
from parimutuel.server.pages import accounts, errors, files
from parimutuel.server.pages.entering import contests as entering
from parimutuel.server.pages.entering import hubs as entering_hubs
from parimutuel.server.pages.entering import metadata
from parimutuel.server.pages.organising import ceilings, log, names, people, settings, tasks, totals
from parimutuel.server.pages.organising import contests as organising
from parimutuel.server.pages.organising import hubs as organising_hubs
from parimutuel.server.pages.visiting import contests as visiting
from parimutuel.server.pages.visiting import entrants, forecasts, market, rounds, scores
from parimutuel.server.pages.visiting import hubs as visiting_hubs

_round = [
    path("", rounds.round_page, name="round"),
    path("manage/", organising.round_page, name="manage_round"),
    path("questions.csv", files.questions, name="questions"),
    path("template.csv", files.template, name="template"),
    path("market.csv", files.market, name="market"),
    path("median.csv", files.median, name="median"),
    path("mean.csv", files.mean, name="mean"),
    path("truth.csv", files.truth, name="truth"),
    path("submissions/<uuid:receipt>.csv", files.submission, name="submission"),
]
_contest = [
    path("", market.front_page, name="contest"),
    path("forecast/", forecasts.one_series, name="forecast"),
    path("forecast/all/", forecasts.every_series, name="every_series"),
    path("forecast.csv", forecasts.forecast_file, name="forecast_file"),
    path("chart.csv", forecasts.chart_file, name="chart_file"),
    path("scores/", scores.scores_page, name="scores"),
    path("scores.csv", scores.scores_file, name="scores_file"),
    path("standings/", visiting.standings_page, name="standings"),
    path("standings.csv", files.standings, name="standings_file"),
    path("ceilings.csv", files.ceilings, name="ceilings_file"),
    path("names.csv", files.names, name="names_file"),
    path("totals.csv", files.totals, name="totals_file"),
    path("about/", visiting.about, name="about"),
    path("files/<int:number>", files.attachment, name="attachment"),
    path("rounds/", rounds.rounds, name="rounds"),
    path("rounds/<round>/", include(_round)),
    path("enter/", entering.enter, name="enter"),
    path("entrants/<int:entrant>/", entrants.entrant_page, name="entrant"),
    path("entrants/<int:entrant>/submit/", entering.submit, name="submit"),
    path("entrants/<int:entrant>/manage/", people.entrant_page, name="manage_entrant"),
    path("manage/", organising.overview, name="manage"),
    path("manage/people/", people.people_page, name="people"),
    path("manage/settings/", settings.settings_page, name="settings"),
    path("manage/ceilings/", ceilings.ceilings_page, name="ceilings"),
    path("manage/names/", names.names_page, name="names"),
    path("manage/totals/", totals.totals_page, name="totals"),
    path("manage/terms/", settings.terms_page, name="terms"),
    path("manage/export.zip", files.tables, name="export"),
    path("manage/hub.zip", files.hub, name="export_hub"),
    path("manage/log/", log.log_page, name="log"),
]
_hub = [
    path("", visiting_hubs.overview, name="hub_overview"),
    path("rounds/", visiting_hubs.rounds, name="hub_rounds"),
    path("names.csv", files.names, name="hub_names_file"),
    path("rounds/<round>/manage/", organising_hubs.round_page, name="hub_manage_round"),
    path("enter/", entering.enter, name="hub_enter"),
    path("entrants/<int:entrant>/submit/", entering_hubs.submit, name="hub_submit"),
    path("entrants/<int:entrant>/manage/", people.entrant_page, name="hub_manage_entrant"),
    path("entrants/<int:entrant>/metadata/", metadata.metadata_page, name="hub_metadata"),
    path("manage/", organising_hubs.overview, name="hub_manage"),
    path("manage/people/", people.people_page, name="hub_people"),
    path("manage/settings/", organising_hubs.settings_page, name="hub_settings"),
    path("manage/tasks/", tasks.tasks_page, name="hub_tasks"),
    path("manage/ceilings/", ceilings.ceilings_page, name="hub_ceilings"),
    path("manage/names/", names.names_page, name="hub_names"),
    path("manage/totals/", totals.totals_page, name="hub_totals"),
    path("manage/log/", log.log_page, name="hub_log"),
    path("manage/hub.zip", files.whole_hub, name="hub_export"),
]
urlpatterns = [
    path("", visiting.home, name="home"),
    path("health", health),
    path("api/", api.urls),
    path("sign-in/", accounts.SignIn.as_view(), name="sign_in"),
    path("sign-out/", accounts.sign_out, name="sign_out"),
    path("sign-up/", accounts.sign_up, name="sign_up"),
    path("join/<secret>/", accounts.join, name="join"),
    path("welcome/<uidb64>/<token>/", accounts.Welcome.as_view(), name="welcome"),
    path("account/", accounts.account, name="account"),
    path("new/", settings.new_contest, name="new_contest"),
    path("new/hub/", tasks.new_hub, name="new_hub"),
    path("contests/<contest>/", include(_contest)),
    path("hubs/<hub>/", include(_hub)),
]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error
