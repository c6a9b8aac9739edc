import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("server", "0002_corrections"),
    ]

    operations = [
        migrations.CreateModel(
            name="Hub",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("title", models.CharField(max_length=120)),
                ("settled", models.JSONField(default=dict)),
                ("description", models.TextField(blank=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="HubFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.CharField(max_length=500)),
                ("is_uploaded", models.BooleanField(default=False)),
                (
                    "file",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="server.blob",
                    ),
                ),
                (
                    "hub",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="files",
                        to="server.hub",
                    ),
                ),
            ],
            options={
                "ordering": ("path",),
                "constraints": [
                    models.UniqueConstraint(fields=("hub", "path"), name="one_hub_file")
                ],
            },
        ),
        migrations.AddField(
            model_name="contest",
            name="ceilings",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="server.blob",
            ),
        ),
        migrations.AddField(
            model_name="contest",
            name="imported_ceilings",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="server.blob",
            ),
        ),
        migrations.AlterField(
            model_name="submission",
            name="receipt",
            field=models.UUIDField(default=uuid.uuid4),
        ),
        migrations.AddConstraint(
            model_name="submission",
            constraint=models.UniqueConstraint(fields=("receipt", "round"), name="one_receipt"),
        ),
        migrations.AddField(
            model_name="contest",
            name="date_column",
            field=models.CharField(blank=True, default="", max_length=64),
        ),
        migrations.AddField(
            model_name="contest",
            name="horizon_column",
            field=models.CharField(blank=True, default="", max_length=64),
        ),
        migrations.CreateModel(
            name="Observations",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("recorded", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "contest",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="observations",
                        to="server.contest",
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="server.blob",
                    ),
                ),
                (
                    "rows",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="server.blob",
                    ),
                ),
            ],
            options={"ordering": ("pk",)},
        ),
        migrations.RenameField(model_name="contest", old_name="hub", new_name="terms_in_hub"),
        migrations.AddField(
            model_name="contest",
            name="hub",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="contests",
                to="server.hub",
            ),
        ),
        migrations.AddField(
            model_name="entrant",
            name="is_designated",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="entrant",
            name="is_designation_fixed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="round",
            name="already_out",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="round",
            name="sound_truth",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="entrant",
            name="identity",
            field=models.UUIDField(db_index=True, default=uuid.uuid4),
        ),
    ]
