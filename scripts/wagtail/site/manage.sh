#!/bin/sh
export PYTHONPATH="$HOME/site" DJANGO_SETTINGS_MODULE=check_settings
exec ~/venv/bin/python manage.py "$@"
