from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("devices", "0014_applied_objects")]

    operations = [
        migrations.AddField(
            model_name="holding",
            name="looped_at",
            field=models.DateTimeField(
                help_text="When a container that keeps restarting last crashed.", null=True
            ),
        ),
    ]
