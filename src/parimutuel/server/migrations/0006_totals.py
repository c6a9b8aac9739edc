import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("server", "0005_dashboard"),
    ]

    operations = [
        migrations.AddField(
            model_name="contest",
            name="imported_totals",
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
            name="totals",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="server.blob",
            ),
        ),
        migrations.AddField(
            model_name="round",
            name="totals",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="server.blob",
            ),
        ),
    ]
