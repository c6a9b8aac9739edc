"""The worker's part in the public pages."""

from parimutuel.server.dashboard import asked, observed, score_table
from parimutuel.server.models import Contest
from parimutuel.server.scoring import standings


def prepare_pages(contest: Contest) -> None:
    if questions := asked.read_asked(contest):
        asked.recipe(contest).store()
        if contest.target.has_fan:
            observed.recipe(contest, questions).store()
    data = standings.read(contest)
    if "truths" in data and score_table.is_small(contest, data):
        natural = score_table.whole(contest, data, in_logs=False)
        natural.store()
        if natural.read().has_log_scale:
            score_table.whole(contest, data, in_logs=True).store()
