"""A contest's terms, as the market's methods read them."""

from parimutuel.inputs.hub.terms import Values
from parimutuel.server.models import Contest
from parimutuel.workflows.contest.closed_rounds import Terms


def terms_of(contest: Contest) -> Terms:
    in_hub = contest.hub_terms
    values = in_hub.values if in_hub else Values()
    sampling = in_hub.samples if in_hub and contest.terms_in_hub else None
    compound = sampling.fixed_among(contest.id_columns) if sampling else None
    is_from_hub = bool(contest.hub_id)
    return Terms(contest.target, contest.metric, values, contest.is_fixed, is_from_hub, compound)
