"""Apart from the schema's changes, since PostgreSQL cannot have both in one transaction."""

import uuid

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def join_hubs(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    """Contests that were imported under one name become that hub."""
    alias = editor.connection.alias
    hubs = apps.get_model("server", "Hub").objects.using(alias)
    for contest in apps.get_model("server", "Contest").objects.using(alias).order_by("pk"):
        if terms := contest.terms_in_hub:
            title = str(terms["admin"].get("name") or terms["source"])[:120]
            contest.hub, _ = hubs.get_or_create(name=terms["source"], defaults={"title": title})
            contest.save(update_fields=["hub"])


def give_identities(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    entrants = apps.get_model("server", "Entrant").objects.using(editor.connection.alias)
    identities: dict[object, uuid.UUID] = {}
    for entrant in entrants.select_related("contest").defer("record"):
        hub = entrant.contest.hub_id
        model = (hub, entrant.name, entrant.owner_id) if hub else entrant.pk
        entrant.identity = identities.setdefault(model, uuid.uuid4())
        entrant.save(update_fields=["identity"])


class Migration(migrations.Migration):
    dependencies = [
        ("server", "0003_hubs"),
    ]

    operations = [
        migrations.RunPython(join_hubs),
        migrations.RunPython(give_identities),
    ]
