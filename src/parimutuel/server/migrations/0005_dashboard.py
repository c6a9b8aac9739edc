import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("server", "0004_join_hubs"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="round",
            name="first_ids",
        ),
        migrations.RemoveField(
            model_name="round",
            name="first_predictions",
        ),
        migrations.RemoveField(
            model_name="truth",
            name="first_values",
        ),
        migrations.AddField(
            model_name="contest",
            name="given_units",
            field=models.CharField(blank=True, default="", max_length=64),
        ),
        migrations.AddField(
            model_name="contest",
            name="id_names",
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
            name="imported_id_names",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="server.blob",
            ),
        ),
        migrations.CreateModel(
            name="Prepared",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=20)),
                ("key", models.CharField(max_length=64)),
                ("packed", models.BinaryField()),
                (
                    "contest",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="prepared",
                        to="server.contest",
                    ),
                ),
            ],
        ),
    ]
