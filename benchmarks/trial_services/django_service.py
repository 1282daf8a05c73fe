"""A Django service with its psycopg pool. recorder_trial.py writes the files that it reads."""

import json
import os
import time
from pathlib import Path
from urllib.parse import urlsplit

import pool_recorder
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import OperationalError, connection
from django.http import JsonResponse
from django.urls import path

trial = json.loads(Path("trial.json").read_text("utf-8"))
url = urlsplit(trial["url"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": url.path.lstrip("/"),
        "USER": url.username,
        "PASSWORD": url.password,
        "HOST": url.hostname,
        "PORT": url.port,
        "OPTIONS": {"sslmode": "disable"},
    }
}
exec(trial["settings"], {"DATABASES": DATABASES})
settings.configure(DATABASES=DATABASES, ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"])
app = get_wsgi_application()
if trial["folder"]:
    pool_recorder.watch(connection, trial["folder"])


def pid(request):
    return JsonResponse(os.getpid(), safe=False)


def work(request):
    hold = float(request.GET["hold"])
    time.sleep(trial["before"])
    asked = time.perf_counter()
    try:
        connection.ensure_connection()
    except OperationalError:
        return JsonResponse({"pid": os.getpid(), "wait": None})
    wait = time.perf_counter() - asked
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_sleep(%s)", [hold / 2])
    time.sleep(hold / 2)  # the cursor is closed, but Django still has the connection
    return JsonResponse({"pid": os.getpid(), "wait": wait})


urlpatterns = [path("pid", pid), path("work", work)]
