import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def score_again(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    """Skill and credit are worked out in another way now."""
    contests = apps.get_model("server", "Contest").objects.using(editor.connection.alias)
    contests.update(revision=models.F("revision") + 1)


class Migration(migrations.Migration):
    dependencies = [
        ("server", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SentForm",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("answer", models.BinaryField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="contest",
            name="least_coverage",
            field=models.FloatField(default=0.5),
        ),
        migrations.AddField(
            model_name="round",
            name="season",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="round",
            name="season_day",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="submission",
            name="is_chosen",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="submission",
            name="is_damaged",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="BlobPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("packed", models.BinaryField()),
                (
                    "blob",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="later_parts",
                        to="server.blob",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("blob", "number"), name="one_part")
                ],
            },
        ),
        migrations.RunPython(score_again),
    ]
