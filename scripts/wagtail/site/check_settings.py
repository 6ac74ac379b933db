"""The template's own settings, with mail by SMTP and a type of page that has rich text."""

import os

from mysite.settings.dev import *
from mysite.settings.dev import INSTALLED_APPS

INSTALLED_APPS.append("articles")
MAILERS = {
    "default": {
        "BACKEND": "django.core.mail.backends.smtp.EmailBackend",
        "OPTIONS": {"host": os.environ["SMTP_HOST"], "port": int(os.environ["SMTP_PORT"])},
    }
}
# The template's mail links to example.com.
WAGTAILADMIN_BASE_URL = "http://localhost:8000"
# Both would call other hosts.
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
