"""Filling an empty server with the demo's contests."""

from collections.abc import Callable

from parimutuel.server.api import health
from parimutuel.server.models import Contest, Person
from parimutuel.server.runtime.demo import digits, season
from parimutuel.server.runtime.demo.people import People
from parimutuel.server.runtime.private_files import write_private
from parimutuel.server.runtime.settings import Site


def fill(site: Site, tell: Callable[[str], None]) -> None:
    """Only an empty server is filled."""
    passwords_file = site.data / "demo.txt"

    def tell_way_in() -> None:
        address = f"{site.address}/contests/{season.NAME}/"
        tell(f"\nThe demo is ready at {address}\n{passwords_file.read_text()}")

    try:
        if not Contest.objects.exists() and Person.objects.count() == 1:
            tell("\nThe demo's models are forecasting a simulated epidemic.")
            people = People()
            digits.create(people)  # The list of contests starts with the newest.
            season.play(people)
            write_private(passwords_file, people.how_to_sign_in)
            tell_way_in()
            digits.play(site, people)
            tell(f"\nA contest on classes is ready too, at {site.address}/contests/{digits.NAME}/")
        elif passwords_file.exists():
            tell_way_in()
        else:
            tell("\nThis server is already in use, so no demo was added.")
    finally:
        health.filling_demo.clear()
