"""The template's only type of page has no fields, so nothing in it opens Wagtail's rich-text editor."""

from wagtail.fields import RichTextField
from wagtail.models import Page


class Article(Page):
    body = RichTextField()

    content_panels = (*Page.content_panels, "body")
