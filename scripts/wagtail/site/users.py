"""An administrator and an editor."""

from django.contrib.auth.models import Group, User

User.objects.create_superuser("ann", "ann@example.test", "plum-orchard", first_name="Ann")
bob = User.objects.create_user("bob", "bob@example.test", "fig-terrace", first_name="Bob")
bob.groups.add(Group.objects.get(name="Editors"))
